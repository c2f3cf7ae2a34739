import numpy as np

from sonosift.dsp.excerpts import Ranking, best_starts, joined_pieces
from sonosift.dsp.recording import Recording

LEVELS = np.array([[1, 9, 3, 8, 0, 0], [0, 5, 1, 0, 6, 2]])
RECORDING = Recording(100 + np.kron(LEVELS, np.tile([1, -1], 5)), 10)
STARTS = range(0, 60, 10)


def test_the_loudest_pieces_come_first_whatever_the_offset():
    assert best_starts(RECORDING, STARTS, 10, 3) == [10, 30, 40]


def test_scores_take_turns_and_no_piece_comes_twice():
    assert best_starts(RECORDING, STARTS, 10, 4, lambda x: x.var(axis=1)) == [10, 40, 30, 20]


def test_a_score_may_join_late_and_the_earlier_of_equals_wins():
    ranking = Ranking()
    ranking.offer([2], lambda n: ("first", n))
    ranking.offer([2, 0], lambda n: ("second", n))
    assert ranking.in_turn() == [("first", 0), ("second", 1)]


def test_pieces_are_joined_in_time_order_without_the_offset():
    expected = np.kron(LEVELS[:, [1, 4]], np.tile([1, -1], 5))
    np.testing.assert_array_equal(joined_pieces(RECORDING, [40, 10], 10), expected)


def test_a_file_is_read_once_for_its_offsets_and_each_view_has_its_own():
    class Store:
        shape, reads = (2, 4), 0

        def read(self, start, stop):
            self.reads += 1
            return np.arange(8.0).reshape(2, 4)[:, start:stop]

    recording = Recording(store := Store(), 10)
    assert recording.offsets().tolist() == recording.offsets().tolist() == [1.5, 5.5]
    assert store.reads == 1
    assert recording.select([1]).offsets().tolist() == [5.5]
    assert recording.crop(0, 2).offsets().tolist() == [0.5, 4.5]
    assert recording.scaled([2, 0]).offsets().tolist() == [3, 0]
