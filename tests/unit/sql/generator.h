/* Makes SQL at random. The same seed gives the same text, which the caller frees. */
#pragma once

/* Pieces of tokens run together, which need not be valid. */
char *generate_fragments(unsigned seed);

/* Valid statements. Each function that one of them calls has a name of its own: fn1, fn2... */
char *generate_statements(unsigned seed);
