// The diagnostics and settings pages.

export {};
