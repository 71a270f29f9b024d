// Numbers, dates and names for people.

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export const bytes = (count) => (count < 1e6 ? `${Math.ceil(count / 1e3)} kB` : `${(count / 1e6).toFixed(1)} MB`);

const spelled = (text, parts) => new Date(text).toLocaleDateString("en-GB", { timeZone: "UTC", ...parts });

export const day = (date) => spelled(date.slice(0, 10), { day: "numeric", month: "short", year: "numeric" });

export const month = (date) => spelled(date.slice(0, 7), { month: "long", year: "numeric" });

export const lastPart = (path) => path.slice(path.lastIndexOf("/") + 1);

export const fileName = (entry) => lastPart(entry.path ?? entry.id);

/** Where in its video or TIFF file an entry is, if it is in one. */
export function place({ frame, time }) {
  if (frame == null) return "";
  if (time == null) return `page ${frame + 1}`;
  return `frame ${frame} at ${Math.floor(time / 60)}:${(Math.floor((time % 60) * 10) / 10).toFixed(1).padStart(4, "0")}`;
}

export const details = (entry) =>
  [entry.width && `${entry.width} × ${entry.height}`, entry.bytes && bytes(entry.bytes), entry.date && day(entry.date), place(entry)]
    .filter(Boolean)
    .map((part) => part.replaceAll(" ", "\u00a0"))
    .join(" · ");

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);
