const maxPeriods = 500;

/**
 * Takes groups in the order of time, whose text is a year, a month or a day, and adds those between them that have no records.
 * Otherwise a chart would hide its gaps. It adds none if there would be too many to draw.
 */
export function withEmptyPeriods(groups) {
  const filled = [];
  for (const group of groups) {
    const previous = filled.at(-1)?.text;
    for (let text = previous && periodAfter(previous); text && group.text && text < group.text; text = periodAfter(text)) {
      if (filled.length > maxPeriods) return groups;
      filled.push({ text, value: "0" });
    }
    filled.push(group);
  }
  return filled;
}

function periodAfter(text) {
  const date = new Date(text);
  const parts = text.split("-").length;
  if (parts === 1) date.setUTCFullYear(date.getUTCFullYear() + 1);
  if (parts === 2) date.setUTCMonth(date.getUTCMonth() + 1);
  if (parts === 3) date.setUTCDate(date.getUTCDate() + 1);
  return date.toJSON()?.slice(0, text.length);
}
