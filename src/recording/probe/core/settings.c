#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"

typedef struct line {
    struct line *next;
    char text[];
} line;

core_settings settings;
/* Those that name no counter. */
static line *other_lines;

static void add_counter(counter added) {
    counter *longer = realloc(settings.counters, (size_t)(settings.counter_count + 1) * sizeof added);
    if (!longer) return;
    settings.counters = longer;
    settings.counters[settings.counter_count++] = added;
}

static void add_other_line(const char *text) {
    line *added = malloc(sizeof *added + strlen(text) + 1);
    if (!added) return;
    strcpy(added->text, text);
    added->text[strcspn(text, "\n")] = 0;
    added->next = other_lines;
    other_lines = added;
}

const char *setting(const char *word) {
    size_t length = strlen(word);
    for (const line *own = other_lines; own; own = own->next)
        if (strcspn(own->text, " ") == length && !strncmp(own->text, word, length))
            return own->text + length + (own->text[length] == ' ');
    return NULL;
}

/* Says whether the line names a counter. */
static int read_counter(const char *text) {
    counter c = {0};
    struct perf_event_attr event = {0};
    if (sscanf(text, "counter %d %d %u %llu %d %ms", &c.role, &c.source, &event.type, &event.config, &c.traits, &c.name) != 6) return 0;
    event.exclude_kernel = !(c.traits & NEEDS_KERNEL);
    if (c.source == FROM_PERF && (c.terms = malloc(sizeof *c.terms))) c.terms[c.term_count++] = (term){event, 1};
    add_counter(c);
    return 1;
}

void read_settings(void) {
    FILE *file = fopen(path_of("recording.probe").text, "re");
    if (!file) return;
    char *text = NULL;
    size_t capacity = 0;
    while (getline(&text, &capacity, file) > 0)
        if (!read_counter(text)) add_other_line(text);
    free(text);
    fclose(file);
}
