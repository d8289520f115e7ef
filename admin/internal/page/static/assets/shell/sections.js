// The views that have a link and a shortcut. Each has an icon of the same name.

export const storeViews = [
  { view: "overview", label: "Overview", key: "o" },
  { view: "diagram", label: "Diagram", key: "d" },
  { view: "verify", label: "Verify", key: "v" },
  { view: "backup", label: "Backup", key: "b" },
];

export const entityViews = [
  { view: "table", label: "Records", key: "1" },
  { view: "fields", label: "Fields", key: "2" },
  { view: "chart", label: "Chart", key: "3" },
  { view: "changes", label: "Changes", key: "4" },
];
