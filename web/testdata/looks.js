// This expression lists what is wrong with how the page looks. A sound page gives an empty string.
(() => {
  const faults = [], all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is wider than the window");

  for (const e of all("dd, h1, .name, .node b, .spoke b, .remarks p")) {
    if (e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1) faults.push(`${e.textContent} is clipped`);
  }
  for (const e of all("dd, .why span, .remarks p, .node, .spoke, .detours li")) {
    const box = e.getBoundingClientRect(), frame = (e.closest(".card") ?? document.body).getBoundingClientRect();
    if (box.left < frame.left - 1 || box.right > frame.right + 1) faults.push(`${e.textContent} runs off the edge`);
  }

  const placed = all(".tag, .node, .legend span").map((e) => [e.textContent, e.getBoundingClientRect()]);
  placed.forEach(([text, a], i) => placed.slice(0, i).forEach(([other, b]) => {
    if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) faults.push(`${text} overlaps ${other}`);
  }));

  const labels = all(".node b, .spoke b").map((e) => e.textContent);
  if (new Set(labels).size < labels.length) faults.push(`members read alike: ${labels}`);

  // Contrast is as WCAG defines it, of each text's colour against all the backgrounds behind it.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (colour, alpha) => {
    Object.assign(canvas, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255).map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const seen = new Set();
  for (const e of all("#app :not(svg *)").filter((e) => [...e.childNodes].some((child) => child.data?.trim()))) {
    const styles = [];
    for (let outer = e; outer; outer = outer.parentElement) styles.unshift(getComputedStyle(outer));
    const key = styles.map((style) => style.backgroundColor + style.opacity) + styles.at(-1).color;
    if (seen.has(key)) continue;
    seen.add(key);
    const behind = styles.map((style) => paint(style.backgroundColor, 1)).at(-1);
    const ink = paint(styles.at(-1).color, styles.reduce((alpha, style) => alpha * style.opacity, 1));
    const contrast = Math.max(ink / behind, behind / ink);
    if (contrast < 4.5) faults.push(`${e.textContent} has a contrast of ${contrast.toFixed(1)}`);
  }
  return faults.join("; ");
})()
