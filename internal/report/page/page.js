// serialiseFigure returns the legend and panels of figure as one SVG document, in their page layout.
function serialiseFigure(figure) {
  const origin = figure.querySelector(".plot").getBoundingClientRect(), margin = 12;
  const createElement = (parent, name, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    parent?.append(element);
    return element;
  };
  const measureBounds = element => {
    const box = element.getBoundingClientRect();
    return { x: box.x - origin.x + margin, y: box.y - origin.y + margin, width: box.width, height: box.height };
  };
  const size = { width: origin.width + 2 * margin, height: origin.height + 2 * margin };
  const root = createElement(null, "svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}`, "font-family": "Helvetica, Arial, sans-serif" });
  createElement(root, "rect", { ...size, fill: "white" });
  for (const swatch of figure.querySelectorAll(".legend i")) {
    const bounds = measureBounds(swatch);
    createElement(root, "rect", { ...bounds, fill: swatch.style.backgroundColor });
    createElement(root, "text", { x: bounds.x + 15, y: bounds.y + 9, "font-size": 12 }).textContent = swatch.parentNode.textContent;
  }
  for (const panel of figure.querySelectorAll(".panel > svg")) {
    const copy = root.appendChild(panel.cloneNode(true)), bounds = measureBounds(panel);
    for (const [key, value] of Object.entries(bounds)) copy.setAttribute(key, value);
    if (bounds.width <= 560) copy.querySelectorAll(".optional").forEach(label => label.remove());
    // Some editors ignore non-scaling-stroke, so the path coordinates are converted to pixels.
    const marks = copy.querySelector("svg"), gridSize = marks.viewBox.baseVal.width;
    const scaleX = bounds.width / gridSize, scaleY = marks.height.baseVal.value / gridSize;
    marks.removeAttribute("viewBox");
    for (const path of marks.children) {
      path.removeAttribute("vector-effect");
      path.setAttribute("d", path.getAttribute("d").replace(/(-?\d+) (-?\d+)/g, (_, x, y) => `${(x * scaleX).toFixed(2)} ${(y * scaleY).toFixed(2)}`));
    }
  }
  return new XMLSerializer().serializeToString(root);
}

for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector("button").onclick = () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([serialiseFigure(figure)], { type: "image/svg+xml" }));
    link.download = figure.dataset.name + ".svg";
    link.click();
  };
}
