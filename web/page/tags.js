// A link's figure sits on the link, as near its middle as it can without covering a member or another figure.

const tagSize = { width: 40, height: 24 }; // in pixels, with a margin
const boxHeight = 50;
const shares = [0.5, 0.42, 0.58, 0.34, 0.66, 0.27, 0.73, 0.2, 0.8];
const sidesteps = [0, 12, -12, 24, -24, 38, -38];

// measureMap returns the width and height of the map as it is drawn now, and the width of a member's box.
export function measureMap() {
  const map = document.querySelector(".map");
  return [map?.clientWidth || 400, map?.clientHeight || 300, map?.querySelector(".node")?.offsetWidth ?? 124];
}

// placeTags returns each link's spot, in percent of the map as the members' places are.
export function placeTags(links, places) {
  const [width, height, boxWidth] = measureMap();
  const pixels = ({ x, y }) => ({ x: x * width / 100, y: y * height / 100 });
  const taken = places.map((place) => ({ ...pixels(place), width: boxWidth, height: boxHeight }));
  const reach = (a, b, size, other) => Math.max(0, (size + other) / 2 - Math.abs(a - b));
  const covered = (spot) => taken.reduce((area, other) =>
    area + reach(spot.x, other.x, tagSize.width, other.width) * reach(spot.y, other.y, tagSize.height, other.height), 0);
  return links.map((link) => {
    const a = pixels(link.a), b = pixels(link.b), dx = b.x - a.x, dy = b.y - a.y, length = Math.hypot(dx, dy) || 1;
    const spots = sidesteps.flatMap((aside) => shares.map((share) =>
      ({ x: a.x + share * dx - aside * dy / length, y: a.y + share * dy + aside * dx / length })));
    const spot = spots.reduce((best, next) => covered(next) < covered(best) ? next : best);
    taken.push({ ...spot, ...tagSize });
    return { x: 100 * spot.x / width, y: 100 * spot.y / height };
  });
}
