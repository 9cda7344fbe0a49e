/* Small steps through a piece of SQL, for the readers that must know where each part lies. */
#pragma once

#include "sql/cursor.h"

/* From one place in the cursor's text up to another. */
static inline struct sql_lexer sql_span(const struct sql_cursor *cursor, const char *from,
                                        const char *to)
{
    return (struct sql_lexer){from, to, cursor->lexer.dialect};
}

static inline size_t sql_span_length(struct sql_lexer span)
{
    return (size_t)(span.end - span.at);
}

/* Moves past one token, or past all up to the matching parenthesis or bracket. Returns where that
 * ends, or NULL if the text ends first. */
const char *sql_move_over_term(struct sql_cursor *cursor);

/* Moves over "(...)" and gives what is inside. */
bool sql_move_over_parentheses(struct sql_cursor *cursor, struct sql_lexer *inside);

/* Takes the next item off a list with commas, from its first token to its last. */
bool sql_next_item(struct sql_lexer *list, struct sql_lexer *item);
size_t sql_count_items(struct sql_lexer list);

/* Whether any token is one of these unquoted words, which spaces separate. */
bool sql_has_word(struct sql_lexer text, const char *words);

/* Whether its parentheses are closed, and its last token can end a statement. */
bool sql_seems_whole(struct sql_lexer text);
