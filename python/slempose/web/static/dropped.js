// Files that are dropped, pasted or chosen. They stay in this tab, and the address holds only a token.

import { go } from "./address.js";

const files = new Map();

export const droppedFile = (token) => files.get(token);

function searchWith(file) {
  if (!file) return;
  const token = crypto.randomUUID().slice(0, 8);
  files.set(token, file);
  go({ view: "search", dropped: token }, "");
}

export function acceptFiles() {
  const input = document.getElementById("file");
  const hint = document.getElementById("dropping");
  document.getElementById("choose").onclick = () => input.click();
  input.onchange = () => {
    searchWith(input.files[0]);
    input.value = "";
  };
  addEventListener("paste", (event) => searchWith(event.clipboardData.files[0]));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hint.hidden = false;
  });
  hint.ondragleave = () => (hint.hidden = true);
  addEventListener("drop", (event) => {
    hint.hidden = true;
    if (event.dataTransfer.files.length) event.preventDefault();
    searchWith(event.dataTransfer.files[0]);
  });
}
