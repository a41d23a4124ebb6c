// The file pane.
export {};
