// Users' text reaches the pages only through `append`, and so only as text.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

export function showTrouble(error) {
  Object.assign(byId("trouble"), { hidden: !error, textContent: error?.message ?? "" });
}

/** A button that ignores clicks while its action runs, and shows that action's failure. */
export function button(label, action, className = "") {
  const made = element("button", { type: "button", className }, label);
  made.onclick = () => whileBusy(made, action).catch((error) => {
    made.parentNode.querySelector(".error")?.remove();
    made.after(element("span", { className: "error", role: "alert" }, error.message));
  });
  return made;
}

/** Not `disabled`, which would drop the keyboard's focus. */
export async function whileBusy(control, action) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await action();
  } finally {
    control.ariaDisabled = null;
  }
}

export function sizeOf(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
