// The team server and sharing.

export {};
