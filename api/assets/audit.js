// The audit pages.
export {};
