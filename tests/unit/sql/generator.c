#include "unit/sql/generator.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST = 6,
    MOST_FRAGMENTS = 12,
};

/* Choices are separated by a tab. %X stands for a choice of rule X, and %# for a new number.
 * The first choice of each rule leads to an end. A form feed is a space that stays one, since
 * libpg_query cannot look ahead over a comment. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long rules take several lines */
static const char *const grammar[128] = {
    ['?'] = " \t \t\n\t\r\t\f\t'\t'\t''\t\"\t\"\"\t\\\t\\\\\t$\t$$\t$a$\t$é1$\t$1\t--\t/*\t*/\t;\t(\t)"
            "\t[\t]\t,\t.\t..\t:\t::\t:=\t=>\t+\t-\t*\t/\t<\t>\t=\t!\t~\t@\t#\t^\t&\t|\t`\t?\t{\t0\t12"
            "\t1.\t.5\te\tE\tb\tx\tn\tu\tU&\ta\té\tselect\t1e5\t1e-5\t'a'\t\"a\"\t'\n'\tE'\\''",
    ['_'] = " \t \t \t \t \t \t\n\t\r\n\t /* ; ' /* \" */ $$ */\t -- ; ' /*\n",
    ['P'] = "%S\t%S;\t%S; %P\t; %S;; %P",
    ['S'] = "SHOW all\t%Q\t%Q\t%Q\t%W\t%C %W\tEXPLAIN ANALYZE %Q\tEXPLAIN (COSTS off) %W\t%D\t%O"
            "\tSELECT %L INTO %N FROM %T\tCALL %F\tEXECUTE p (%E)\tCOPY (%Q) TO STDOUT"
            "\tDECLARE c CURSOR WITH HOLD FOR %Q\tCREATE TABLE %N (a) AS %Q",
    ['O'] = "BEGIN\tEND\tCOMMIT AND CHAIN\tROLLBACK TO %N\tSET %N TO %V\tNOTIFY %N, %V\tVACUUM",
    ['D'] = "CREATE VIEW %N AS %Q\tPREPARE %N (int) AS %W\tCREATE FUNCTION f() RETURNS int AS %V"
            "\tCREATE RULE r AS ON INSERT TO %N DO (%W; ; %Q)"
            "\tCREATE OR REPLACE FUNCTION begin(atomic int) RETURNS int BEGIN ATOMIC %B END"
            "\tCREATE PROCEDURE p() LANGUAGE sql BEGIN ATOMIC END",
    ['B'] = "RETURN %E;\t%Q; %B\t%W;; %B\tSELECT 1 end;\tSELECT 1 case;",
    ['Q'] = "SELECT %L\tSELECT %L FROM %T\tSELECT %L FROM %T WHERE %E GROUP BY %E ORDER BY %E"
            "\tSELECT DISTINCT ON (%E) %L FROM %T LIMIT %E\tVALUES (%E), (%E)\tTABLE %N"
            "\t(%Q) UNION (%Q)\t%C SELECT %L\tSELECT %L FROM %T %K",
    ['K'] = "FOR UPDATE\tFOR SHARE NOWAIT\tFOR NO KEY UPDATE\tFOR KEY SHARE\tFOR READ ONLY",
    ['C'] = "WITH %N AS (%Q)\tWITH RECURSIVE %N (a) AS (%Q), %N (b) AS NOT MATERIALIZED (%Q)"
            "\tWITH %N AS (%W)\tWITH RECURSIVE a AS (%Q) SEARCH DEPTH FIRST BY a SET %N",
    ['W'] = "DELETE FROM %N WHERE %E\tUPDATE ONLY %N SET a = %E FROM %T RETURNING %L"
            "\tINSERT INTO %N (a) VALUES (%E) ON CONFLICT (a) DO UPDATE SET (a) = ROW(%E)"
            "\tINSERT INTO s.%N AS x (a) %Q",
    ['T'] = "%N\t%F\t%F AS %N (a)\ts.%N x, %T\t(%Q) %N\t%N JOIN %N ON %E\t%N CROSS JOIN LATERAL %F"
            "\t%N LEFT JOIN %N USING (a)\tROWS FROM (%F, %F) WITH\fORDINALITY",
    ['L'] = "%E\t%E, %L\t%E AS %A\t%E AS %A, %L\t*, %L",
    ['A'] = "a\tas\tinto\tfor\twith\ton\ttable\tonly\tend\tjoin\tdistinct\tselect\t%N",
    ['E'] = "1\t%V\t%V\t$1\t%N\tt.%A\t1.5e-3\t%F\t%F\t%F\t%E+%E\t%E*- %E\t%E||%E\t(%E<=%E)\t(%Q)"
            "\t(%E)::numeric(3)\tCAST(%E AS s.t(1))\tCASE %E WHEN %E THEN %E ELSE %E END"
            "\tARRAY[%E, %E]\t(%E IN (%E))\t(%E LIKE %E ESCAPE %E)\t(NOT %E AND %E)"
            "\t(%E BETWEEN 1 AND %E)\t(%E IS DISTINCT FROM %E)\t%E OPERATOR(s.+) %E"
            "\t(%E) AT TIME ZONE (%E)\tCOALESCE(%E, %E)\tsubstring(%E FROM %E FOR %F)"
            "\t%F FILTER (WHERE %E) OVER (PARTITION BY %E ROWS %F PRECEDING)"
            "\ttimestamp with\ftime zone '1'\ttrim(BOTH %E FROM %E)",
    ['F'] = "fn%#()\tfn%#(%E)\ts.fn%# (%E, a => %E)\t\"fn%#\"(%E)",
    ['N'] = "a\té$1\t\"a;\"\"b\"\t\"into\"\tupdate\tdelete\tinsert\tbegin\tcommit\tkey\ttemp\tlock"
            "\tshare\tconflict\texecute\tatomic",
    ['V'] = "';'\t'a'';--'\tE'\\';\\\\'\t$$;'$$\t$q$ $$; $ $q$\t'\\'\t'/*'\n';'\tU&'\\0041;'",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */
/* clang-format on */

struct generator {
    FILE *out;
    unsigned short dice[3];
    unsigned functions;
    bool varies; /* in letter case and in what stands for a space */
};

static size_t roll(struct generator *generator, size_t sides)
{
    return (size_t)nrand48(generator->dice) % sides;
}

static const char *choose(struct generator *generator, const char *choices)
{
    size_t count = 1;
    for (const char *at = choices; *at; at++)
        count += *at == '\t';
    for (size_t skipped = roll(generator, count); skipped > 0; skipped--)
        choices = strchr(choices, '\t') + 1;
    return choices;
}

static void expand(struct generator *generator, char rule, int depth)
{
    const char *choices = grammar[(unsigned char)rule];
    bool varies = generator->varies && !strchr("_VN", rule);
    bool lowers = varies && roll(generator, 2);
    for (const char *at = depth < DEEPEST ? choose(generator, choices) : choices;
         *at && *at != '\t'; at++) {
        if (*at == ' ' && varies)
            expand(generator, '_', 0);
        else if (*at != '%')
            fputc(lowers ? tolower((unsigned char)*at) : *at, generator->out);
        else if (*++at == '#')
            fprintf(generator->out, "%u", ++generator->functions);
        else
            expand(generator, *at, depth + 1);
    }
}

static char *generate(unsigned seed, char rule, size_t most, bool varies)
{
    char *text = NULL;
    size_t length;
    struct generator generator = {
        .out = open_memstream(&text, &length),
        .dice = {1, (unsigned short)seed, (unsigned short)(seed >> 16U)},
        .varies = varies,
    };
    if (!generator.out)
        return NULL;
    for (size_t left = 1 + roll(&generator, most); left > 0; left--)
        expand(&generator, rule, 0);
    fclose(generator.out);
    return text;
}

char *generate_fragments(unsigned seed)
{
    return generate(seed, '?', MOST_FRAGMENTS, false);
}

char *generate_statements(unsigned seed)
{
    return generate(seed, 'P', 1, true);
}
