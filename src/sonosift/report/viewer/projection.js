// Between the region's coordinates and a view's, as in views.py. Null is out of sight.

import { data } from "./data.js";
import { clamp, dot, modulo } from "./numbers.js";

const RADIANS = Math.PI / 180;
const BEHIND = 1e-3;
const region = data.map?.region;

function positionOf(coordinates) {
  if (!region.far) return coordinates;
  const [around, up] = coordinates.map((angle) => angle * RADIANS);
  return [Math.cos(up) * Math.cos(around), Math.cos(up) * Math.sin(around), Math.sin(up)];
}

function anglesOf([x, y, z]) {
  return [modulo(Math.atan2(y, x) / RADIANS, 360), Math.atan2(z, Math.hypot(x, y)) / RADIANS];
}

const local = (view, vector) => view.basis.map((row) => dot(row, vector));
const global = (view, ray) =>
  ray.map((_, n) =>
    dot(
      ray,
      view.basis.map((row) => row[n]),
    ),
  );

const flat = {
  project(view, coordinates) {
    const point = view.axes.map((axis) => coordinates[axis]);
    const seam = (view.frame[0][0] + view.frame[1][0]) / 2 - 180;
    if (region.far) point[0] = modulo(point[0] - seam, 360) + seam;
    return point;
  },
  unproject(view, point, through) {
    const coordinates = [...through];
    [coordinates[view.axes[0]], coordinates[view.axes[1]]] = point;
    return coordinates;
  },
};

const dome = {
  project(view, coordinates) {
    const [right, up, ahead] = local(view, positionOf(coordinates));
    const [bearing, away] = [Math.atan2(up, right), Math.acos(clamp(ahead, -1, 1)) / RADIANS];
    return away > view.radius + 1e-6 ? null : [away * Math.cos(bearing), away * Math.sin(bearing)];
  },
  unproject(view, [across, up]) {
    const bearing = Math.atan2(up, across);
    const away = Math.min(Math.hypot(across, up), view.radius) * RADIANS;
    const side = Math.sin(away);
    const ray = [side * Math.cos(bearing), side * Math.sin(bearing), Math.cos(away)];
    return anglesOf(global(view, ray));
  },
};

const camera = {
  project(view, coordinates) {
    const ray = local(
      view,
      positionOf(coordinates).map((value, n) => value - view.origin[n]),
    );
    return ray[2] > BEHIND * Math.hypot(...ray) ? [ray[0] / ray[2], ray[1] / ray[2]] : null;
  },
  unproject(view, point, through) {
    const ray = global(view, [...point, 1]);
    if (region.far) return anglesOf(ray);
    const axis = 3 - view.axes[0] - view.axes[1];
    const reach = (through[axis] - view.origin[axis]) / ray[axis];
    return reach > 0 ? ray.map((value, n) => view.origin[n] + reach * value) : null;
  },
};

const KINDS = { flat, dome, camera };

export const project = (view, coordinates) => KINDS[view.kind].project(view, coordinates);
export const unproject = (view, point, through) => KINDS[view.kind].unproject(view, point, through);
