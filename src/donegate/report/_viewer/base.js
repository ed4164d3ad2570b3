"use strict";
// What both pages share. Data enters the document through text nodes alone, never as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

// Flatten children, and drop what a condition left out.
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// el("p.soft", {title: "…"}, "text", child): the attributes are optional.
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const hasAttributes = rest[0]?.constructor === Object;
  return fill(node, hasAttributes ? rest.shift() : {}, rest);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const show = (node, ...children) => node.replaceChildren(...present(children));
const badge = (tone, text, attributes = {}) => el(`span.badge.${tone}`, attributes, text);
const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });
const plural = (n, noun) => (n === 1 ? noun : `${noun}s`);

function duration(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  if (minutes < 60) return `${minutes} min ${whole % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function diff(text) {
  const tones = { "+": ".good", "-": ".bad", "@": ".plain" };
  return el("pre.diff", text.trimEnd().split("\n").map((line) => el(`span${tones[line[0]] ?? ""}`, line)));
}

// A section that is built only when it is first opened.
function folded(title, build) {
  const node = el("details", el("summary", title));
  node.addEventListener("toggle", () => node.append(build()), { once: true });
  return node;
}

const LARGE_INTEGER = /"\\u0000(-?\d+)"/g; // it travels as marked text, since a number would be rounded
const json = (title, data) => folded(title, () => el("pre", JSON.stringify(data, null, 2).replace(LARGE_INTEGER, "$1")));

function header(...children) {
  const root = document.documentElement;
  const flip = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  };
  const theme = el("button.control", { onclick: flip, "aria-label": "Switch light and dark" }, "◐");
  return el("header.top", el("span.brand", "done", el("b", "gate")), children, theme);
}

// On a phone the panels lie one below the other, so what a tap opens may be off the screen.
const bringIntoView = (node) => node.scrollIntoView({ block: node.offsetWidth > 0.8 * innerWidth ? "start" : "nearest" });
const scrolling = () => [document.scrollingElement, ...document.querySelectorAll(".scroll, .timeline")];

// The part of the address after "#" names what is shown, so that a link can point at it.
const address = {
  get: (name) => new URLSearchParams(location.hash.slice(1)).get(name),
  // A new view is one that Back returns from. Typing and arrow keys only adjust the present one.
  set(values, { isNew = false } = {}) {
    const hash = `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0))}`;
    if (hash === (location.hash || "#")) return;
    if (isNew) history.replaceState(scrolling().map((node) => node.scrollTop), "");
    history[isNew ? "pushState" : "replaceState"](null, "", hash);
  },
  follow(open) {
    history.scrollRestoration = "manual";
    window.addEventListener("popstate", ({ state }) => {
      open();
      state?.forEach((top, n) => scrolling()[n]?.scrollTo({ top }));
    });
    open();
  },
};
