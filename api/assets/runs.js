// Starting and steering runs.

export {};
