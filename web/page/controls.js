// A node's page is read-only. The demo serves its own module in this one's place.
export const controls = null;
