/* Faults that are linked into the sanitized extension, to show that its build and environment catch them. */

#pragma GCC visibility push(default)

int byte_at(const char *bytes, int index) { return bytes[index]; }

int sum(int first, int second) { return first + second; }
