// k6 has had this global since 1.0, but its published types leave it out.
declare const crypto: { randomUUID(): string };
