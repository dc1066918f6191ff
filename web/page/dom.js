// Views are plain trees, and patch brings the document into line with one. It changes only what
// differs, so that focus, selection and scrolling outlive an update. Strings only ever become text.

const svgNamespace = "http://www.w3.org/2000/svg";

// h describes an element, as in h("td.text", {title}, "words"). Children that are false or null are dropped.
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  return {
    tag,
    props: { ...props, class: [...classes, props?.class].flat().filter(Boolean).join(" ") || null },
    children: children.flat(Infinity).filter((child) => child !== false && child != null),
  };
}

export function patch(parent, children) {
  children.forEach((child, i) => {
    let node = parent.childNodes[i];
    if (node?.nodeName.toLowerCase() !== (child.tag ?? "#text")) {
      const fresh = create(parent, child.tag);
      node ? node.replaceWith(fresh) : parent.append(fresh);
      node = fresh;
    }
    if (child.tag) {
      setProps(node, child.props);
      patch(node, child.children);
    } else if (node.data !== String(child)) {
      node.data = child;
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

// keepingFocus draws, and then finds the link or button that had the focus. Elements are reused by
// position, so after rows change places Enter would act on another row.
export function keepingFocus(draw) {
  const focused = document.activeElement, card = focused?.closest(".card");
  const name = ["href", "data-node", "data-link"].find((name) => card && focused.hasAttribute(name));
  const same = name && `[${name}="${CSS.escape(focused.getAttribute(name))}"]`;
  draw();
  if (same && !document.activeElement?.matches(same)) card.querySelector(same)?.focus({ preventScroll: true });
}

function create(parent, tag) {
  if (!tag) return document.createTextNode("");
  return document.createElementNS(tag === "svg" ? svgNamespace : parent.namespaceURI, tag);
}

const lastProps = new WeakMap();

function setProps(element, props) {
  const last = lastProps.get(element) ?? {};
  for (const name of Object.keys({ ...last, ...props })) {
    const value = props[name] ?? null;
    if (value === (last[name] ?? null)) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  lastProps.set(element, props);
}

// named shows a node's label, with its whole name as the title.
export function named(name, label) {
  return h("span.name", { title: name }, label(name));
}

export function card(name, title, note, ...body) {
  return h("section.card", { class: name, "aria-label": title }, h("h2", {}, title), h("p.note", {}, note), body);
}

// table can take the focus, so that the keyboard can scroll it. Each heading is [text, class].
export function table(label, headings, rows) {
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label },
    h("table", {},
      h("thead", {}, h("tr", {}, headings.map(([text, kind]) => h("th", { scope: "col", class: kind }, text)))),
      h("tbody", {}, rows)));
}
