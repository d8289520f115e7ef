// Words and numbers for people.

export function number(count) {
  return count.toLocaleString("en");
}

/** Puts commas between the thousands of an exact number, as text, so that no digit is lost. */
export function withSeparators(digits) {
  return digits.replace(/\d+/, (whole) => BigInt(whole).toLocaleString("en"));
}

/** Returns "1 record" or "2,000 records". */
export function plural(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

export function byteSize(bytes) {
  const units = ["bytes", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${(bytes / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

export function duration(milliseconds) {
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}
