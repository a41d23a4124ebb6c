// What a person has done to a page's controls, and keeping it when the page is refreshed.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

const IDENTIFYING_ATTRIBUTES = ["name", "type", "href", "aria-label", "data-action", "data-opens", "data-send"];

/** @type {(element: unknown) => element is Control} */
const isControl = (element) => element instanceof HTMLInputElement || element instanceof HTMLSelectElement || element instanceof HTMLTextAreaElement;

/** @type {(control: Element) => control is HTMLInputElement} */
const isCheckable = (control) => control.matches("input:is([type=checkbox], [type=radio])");

/**
 * Whether it differs from what the server sent.
 * @param {Control} control
 */
export function isChanged(control) {
  if (control instanceof HTMLSelectElement) return control.selectedIndex !== Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
  return isCheckable(control) ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

/** @param {ParentNode} within */
export const changedControls = (within) => [...within.querySelectorAll("input, select, textarea")].filter(isControl).filter(isChanged);

/**
 * What tells an element from its like in other rows. Its name alone does not: every member has a `role`.
 * @param {Element} element
 */
function identity(element) {
  const form = element.closest("form");
  const choices = form?.dataset.body && [...form.querySelectorAll("option")].map((option) => option.value);
  const attributes = IDENTIFYING_ATTRIBUTES.map((name) => element.getAttribute(name));
  return JSON.stringify([element.closest("[id]")?.id, form?.dataset.body, choices, attributes]);
}

/**
 * @param {Element} element
 * @param {Element} container
 * @returns {(fresh: Element) => Element | undefined} finds its counterpart in a newer `container`
 */
function finder(element, container) {
  const wanted = identity(element);
  const alike = (/** @type {Element} */ within) => [...within.getElementsByTagName(element.localName)].filter((other) => identity(other) === wanted);
  const index = alike(container).indexOf(element);
  return (fresh) => alike(fresh)[index];
}

/**
 * Call this before `container` is replaced or refilled, and what it returns afterwards.
 * @param {Element} container
 * @returns {(fresh: Element) => void} gives the focus back to the same control, if that is still there
 */
export function noteFocus(container) {
  const focused = document.activeElement;
  if (!focused || !container.contains(focused)) return () => {};
  const find = finder(focused, container);
  const { selectionStart = null, selectionEnd = null } = /** @type {Partial<HTMLInputElement>} */ (focused);
  return (fresh) => {
    const twin = fresh.contains(document.activeElement) ? undefined : find(fresh);
    if (!(twin instanceof HTMLElement || twin instanceof SVGElement)) return;
    twin.focus({ preventScroll: true });
    if (selectionStart !== null) /** @type {HTMLInputElement} */ (twin).setSelectionRange(selectionStart, selectionEnd);
  };
}

/**
 * The same, for what was typed or chosen and is not being sent.
 * @param {Element} container
 * @returns {(fresh: Element) => void}
 */
export function noteEdits(container) {
  const edited = changedControls(container).filter((control) => control.type !== "file" && !control.form?.ariaBusy);
  const finders = edited.map((control) => finder(control, container));
  return (fresh) =>
    edited.forEach((control, index) => {
      const twin = finders[index](fresh);
      if (twin === control || !isControl(twin)) return;
      if (isCheckable(twin) && isCheckable(control)) twin.checked = control.checked;
      else twin.value = control.value;
      showPending(twin.form);
    });
}

/**
 * Marks a form with a Save button for as long as it shows something that is not saved.
 * @param {HTMLFormElement | null} form
 */
export function showPending(form) {
  if (form?.querySelector(".saves")) form.classList.toggle("pending", changedControls(form).length > 0);
}

document.addEventListener("input", ({ target }) => isControl(target) && showPending(target.form));
