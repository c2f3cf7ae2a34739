"""The field where no microphone stood, and loudspeaker feeds that recreate it."""
