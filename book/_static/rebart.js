// Says when a table scrolls sideways, opens a figure at full size, and finds the page in the sidebar.
addEventListener("DOMContentLoaded", () => {
  for (const box of document.querySelectorAll(".rebart-scroll")) {
    const hint = document.createElement("div");
    Object.assign(hint, { className: "rebart-hint", textContent: "Scroll this table for more →" });
    box.before(hint);
    let linked = box.querySelector("tr:target");
    new ResizeObserver(() => {
      hint.hidden = !box.classList.toggle("scrolls", box.scrollWidth > box.clientWidth + 1);
      box.style.setProperty("--head-height", `${box.querySelector("thead").offsetHeight - 1}px`);
      if (!hint.hidden) linked?.scrollIntoView(); // the box is now shorter
      linked = null; // only as the page opens
    }).observe(box);
  }

  for (const image of document.querySelectorAll(".rebart-figure img")) {
    const open = () => {
      const dialog = document.createElement("dialog");
      dialog.className = "rebart-zoom";
      dialog.append(
        Object.assign(document.createElement("button"), { textContent: "Close" }),
        Object.assign(new Image(), { src: image.src, alt: image.alt }),
      );
      dialog.addEventListener("click", () => dialog.close());
      // The theme takes Escape for itself, so the dialog would not close on its own.
      dialog.addEventListener("keydown", (event) => event.key === "Escape" && dialog.close());
      dialog.addEventListener("close", () => dialog.remove());
      document.body.append(dialog);
      dialog.showModal();
    };
    Object.assign(image, { tabIndex: 0, title: "Open at full size" });
    image.addEventListener("click", open);
    image.addEventListener("keydown", (event) => event.key === "Enter" && open());
  }
});

addEventListener("load", () => {
  const sidebar = document.querySelector(".bd-sidebar-primary");
  const bottom = sidebar?.querySelector("a.current")?.getBoundingClientRect().bottom;
  if (bottom > innerHeight) sidebar.scrollTop += bottom - innerHeight / 2;
});
