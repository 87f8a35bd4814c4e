// Shows what the address names.

import { currentPlace, onNavigation } from "./address.js";
import { Inbox } from "./inbox.js";
import { el, fill } from "./inspector.js";
import { Repeater, request } from "./server.js";
import { Sidebar } from "./sidebar.js";
import { Stage } from "./stage.js";

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

let graphs, sidebar;
/** The inbox or a stage. */
let shown;
/** The graph whose threads the sidebar lists. */
let listedGraph;

function showHeading(text) {
  document.title = text;
  fill(byId("heading"), text);
  fill(byId("standing"));
}

function showNote(heading, text) {
  showHeading(heading);
  fill(main, el("p.hint", text));
}

/** In a narrow window, the menu and the steps each take the place of the chat. */
function showMenu(isShown) {
  byId("menu").ariaExpanded = isShown;
  document.body.classList.toggle("shows-menu", isShown);
  byId("graphs").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

function showSteps(areShown) {
  byId("turn").ariaPressed = areShown;
  document.body.classList.toggle("shows-steps", areShown);
}

function focusMain() {
  // On a phone, a box that gets the focus brings up the keyboard.
  if (shown?.focus && matchMedia("(pointer: fine)").matches) shown.focus();
  else byId("heading").focus();
}

function showSidebar() {
  sidebar.show({ ...currentPlace(), graph: listedGraph });
}

function showPlace() {
  const place = currentPlace();
  const name = place.graph ?? listedGraph ?? graphs[0]?.name;
  const graph = graphs.find((each) => each.name === name);
  // Choosing another graph in the menu is the way to its threads, so the menu stays.
  const staysInMenu = byId("menu").ariaExpanded === "true" && !place.isInbox && !place.thread && name !== listedGraph;
  listedGraph = graph?.name;
  shown?.close();
  shown = undefined;
  if (place.isInbox) {
    showHeading("Inbox");
    shown = new Inbox();
  } else if (graph) {
    shown = new Stage(graph, place, () => {
      showSidebar();
      sidebar.refresh();
    });
  } else {
    showNote("No such graph", name ? `This server has no graph named ${name}.` : "This server has no graphs.");
  }
  if (shown) fill(main, shown.view);
  byId("turn").hidden = !(shown instanceof Stage);
  showSidebar();
  showSteps(false);
  showMenu(staysInMenu);
  if (!staysInMenu) focusMain();
}

byId("menu").onclick = () => showMenu(byId("menu").ariaExpanded !== "true");
byId("turn").onclick = () => {
  showMenu(false);
  showSteps(byId("turn").ariaPressed !== "true");
};
byId("skip").onclick = focusMain;

const start = new Repeater(
  async (signal) => {
    graphs = await request("ui/graphs", { signal });
    start.stop();
    sidebar = new Sidebar(graphs);
    onNavigation(showPlace);
    showPlace();
  },
  ({ message }) => showNote("stategraph", message),
);
