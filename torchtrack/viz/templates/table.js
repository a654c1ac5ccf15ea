// Filters and sorts the rows.
const order = new Intl.Collator(undefined, { numeric: true });
const body = document.querySelector("#clips tbody");
const choices = new Map();  // the values of each of the manifest's columns
const clips = [...body.rows].map(row => {
  const cells = [...row.cells].slice(0, 4).map(cell => cell.textContent.trim());
  const manifest = new Map([...row.querySelectorAll("dt")].map(name => [name.textContent, name.nextElementSibling.textContent]));
  for (const [name, value] of manifest) choices.set(name, (choices.get(name) ?? new Set()).add(value));
  return { row, cells, manifest, text: cells.join(" ").toLowerCase() };
});

const filters = document.getElementById("filters");
const menus = [...choices].filter(([, values]) => values.size > 1).map(([name, values]) => {
  const menu = document.createElement("select");
  menu.name = name;
  menu.append(new Option("all"), ...[...values].sort(order.compare).map(value => new Option(value || "(empty)", value)));
  filters.appendChild(document.createElement("label")).append(name, menu);
  return menu;
});

function applyFilters() {
  const words = document.getElementById("filter").value.toLowerCase().split(/\s+/);
  const chosen = menus.filter(menu => menu.selectedIndex);
  let shown = 0;
  for (const clip of clips) {
    const isShown = words.every(word => clip.text.includes(word))
      && chosen.every(menu => clip.manifest.get(menu.name) === menu.value);
    clip.row.hidden = !isShown;
    shown += isShown;
  }
  document.getElementById("count").value = `${shown} of ${clips.length} rows`;
}
filters.addEventListener("input", applyFilters);
applyFilters();

const headers = [...document.querySelectorAll("#clips th")].slice(0, 4);
headers.forEach((header, column) => header.firstChild.addEventListener("click", () => {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const each of headers) each.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  clips.sort((a, b) => sign * order.compare(a.cells[column], b.cells[column]));
  for (const clip of clips) body.append(clip.row);
}));
