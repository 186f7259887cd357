"use strict";
const byId = (id) => document.getElementById(id);

// Text always goes in as text, never as markup.
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function svgElement(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function showPlayers(names, colours) {
  byId("players").replaceChildren(...names.map((name, seat) => {
    const item = element("li", `player_${seat}${name ? `: ${name}` : ""}`);
    item.prepend(element("span", "", "swatch"));
    item.firstChild.style.background = colours[seat];
    return item;
  }));
}

const percent = (chance) => `${(100 * chance).toFixed(1)}%`;
const signed = (value) => `${value < 0 ? "" : "+"}${value.toFixed(2)}`;
