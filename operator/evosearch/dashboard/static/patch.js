// Brings the page up to date by changing only what differs, so that focus, typing, scrolling and selection stay.

export function patch(root, html) {
  const template = Object.assign(document.createElement("template"), { innerHTML: html });
  const focused = document.activeElement;
  patchChildren(root, template.content);
  // A row that has moved has lost the focus.
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// An element with an id is matched by it, and any other node by its kind and order.
function patchChildren(parent, model) {
  const kind = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const unused = Map.groupBy(parent.childNodes, kind);
  const pairs = [...model.childNodes].map((wanted) => [unused.get(kind(wanted))?.shift(), wanted]);
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [present, wanted] of pairs) {
    if (present && present === next) next = next.nextSibling;
    else parent.insertBefore(present ?? wanted, next);
    if (present) patchNode(present, wanted);
  }
}

function patchNode(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
  } else if (node.matches(".chart")) {
    node.style.cssText = wanted.style.cssText;
  } else if (!node.isEqualNode(wanted) && !(node.matches("pre") && holdsSelection(node))) {
    patchAttributes(node, wanted);
    patchChildren(node, wanted);
  }
}

function patchAttributes(element, wanted) {
  for (const name of element.getAttributeNames()) {
    // Whether details are open is for the reader to say.
    if (!wanted.hasAttribute(name) && name !== "open") element.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

// A log stands still while the reader copies from it.
function holdsSelection(element) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(element, true);
}
