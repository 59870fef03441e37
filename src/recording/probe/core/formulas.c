#include "formulas.h"

#include <stdlib.h>
#include <string.h>

#include "settings.h"

enum { MAX_DEPTH = 2 * MAX_TERMS, DECIMAL = 10 };

/* A constant, and a factor for each event. */
typedef struct {
    int64_t constant, weights[MAX_TERMS];
    int has_events;
} sum;

static sum scaled(sum value, int64_t factor) {
    value.constant *= factor;
    for (int i = 0; i < MAX_TERMS; i++) value.weights[i] *= factor;
    return value;
}

static void add(sum *to, sum other) {
    to->constant += other.constant;
    to->has_events |= other.has_events;
    for (int i = 0; i < MAX_TERMS; i++) to->weights[i] += other.weights[i];
}

/* Says whether the result is still such a sum. */
static int apply(char operation, sum *left, sum right) {
    if (operation == '+' || operation == '-') add(left, scaled(right, operation == '+' ? 1 : -1));
    else if (operation == '*' && !right.has_events) *left = scaled(*left, right.constant);
    else if (operation == '*' && !left->has_events) *left = scaled(right, left->constant);
    else if (operation == '/' && !left->has_events && !right.has_events && right.constant && left->constant % right.constant == 0)
        left->constant /= right.constant;
    else return 0;
    return 1;
}

/* Such as N0|N1|4|*|+| for the first event and four times the second. */
static int read_postfix(const char *text, int count, int64_t weights[]) {
    sum stack[MAX_DEPTH];
    int depth = 0;
    for (text += strspn(text, "|"); *text; text += strspn(text, "|")) {
        int is_event = *text == 'N';
        if (!is_event && (*text < '0' || *text > '9')) {
            if (depth < 2 || !apply(*text++, &stack[depth - 2], stack[depth - 1])) return 0;
            depth--;
            continue;
        }
        char *end;
        long number = strtol(text + is_event, &end, DECIMAL);
        if (depth == MAX_DEPTH || (is_event && (number < 0 || number >= count))) return 0;
        stack[depth] = (sum){.constant = is_event ? 0 : number, .has_events = is_event};
        if (is_event) stack[depth].weights[number] = 1;
        depth++;
        text = end;
    }
    if (depth != 1 || stack[0].constant) return 0;
    memcpy(weights, stack[0].weights, (size_t)count * sizeof *weights);
    return 1;
}

int find_weights(const char *derivation, const char *postfix, int count, int64_t weights[]) {
    int64_t of_the_rest;
    if (!strcmp(derivation, "DERIVED_POSTFIX")) return read_postfix(postfix, count, weights);
    if (!strcmp(derivation, "DERIVED_ADD")) of_the_rest = 1;
    else if (!strcmp(derivation, "DERIVED_SUB")) of_the_rest = -1;
    else if (!strcmp(derivation, "NOT_DERIVED") || !strcmp(derivation, "DERIVED_CMPD")) of_the_rest = 0;
    else return 0;
    for (int i = 0; i < count; i++) weights[i] = i ? of_the_rest : 1;
    return 1;
}
