// Elements. Text always goes in as text, never as markup.

export const INK = "#1f2530";
export const MUTED = "#5f6368";
export const RULE = "#dde1e6";
export const FONT = "12px system-ui, sans-serif";

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Replace the children, and keep the keyboard on the button of the same row.
export function refill(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.row;
  parent.replaceChildren(...children);
  if (focused)
    parent.querySelector(`button[data-row="${focused}"]`)?.focus({ preventScroll: true });
}

// A button that selects `row` wherever it is pressed.
export function rowButton(row, text = row.name) {
  const attributes = { type: "button", "data-row": row.id, style: `--colour: ${row.colour}` };
  return element("button", attributes, element("i", { class: row.kind }), text);
}

// Report drags over `area` as points [x, y] in its pixels. One that hardly moves is a click.
export function onDrag(area, { move, end, click }) {
  let start = null;
  let moved = false;
  const pointOf = (event) => {
    const box = area.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  area.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    [start, moved] = [pointOf(event), false];
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    if (!start) return;
    const point = pointOf(event);
    moved ||= Math.hypot(point[0] - start[0], point[1] - start[1]) > 4;
    if (moved) move(start, point);
  });
  area.addEventListener("pointerup", (event) => {
    if (start) (moved ? end : click)?.(start, pointOf(event));
    start = null;
  });
  area.addEventListener("pointercancel", () => {
    if (start && moved) end?.(start, null);
    start = null;
  });
}
