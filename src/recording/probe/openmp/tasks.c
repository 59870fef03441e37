#include "tasks.h"

#include "visits.h"

task_label label_task(uintptr_t code) {
    return (task_label){code, logged_site_of(code, &this_thread.lane->sites), identity_of_child()};
}

void begin_task(running_task *own, const task_label *label, uint64_t part) {
    *own = (running_task){.in_task = {.code = label->code, .site = label->site, .is_in_task = 1}};
    own->in_task.identity = label->identity ? mix(label->identity, part) | 1 : 0;
    own->has_interrupted_burst = begin_visit(NULL, 0).is_watched;
    own->is_watched = in_openmp.where != IN_PROGRAM;
    push_frame(&own->in_task);
    if (!own->is_watched) return;
    end_paused_burst(TASK, label->site);
    back_to_program(TASK, label->site);
}

void end_task(const running_task *own) {
    if (own->is_watched) {
        begin_visit(NULL, 0);
        end_paused_burst(TASK, own->in_task.site);
        this_thread.is_in_call = 1;
    }
    pop_frame(&own->in_task);
    if (own->has_interrupted_burst) back_to_program(TASK, own->in_task.site);
}
