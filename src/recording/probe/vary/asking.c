#include "asking.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "../core/clock.h"
#include "drafts.h"

enum { POLL_US = 2000 };
/* How long an answer may take while `bottlenecks` is known to live, and where that cannot be seen. */
enum { TIMEOUT_S = 120, BLIND_TIMEOUT_S = 15 };
/* For a patch of each variant. */
enum { MAX_ANSWER_BYTES = 1 << 20 };
#define ABANDONED "abandoned"

static int has_seen_lock, has_waited_in_vain;

/* `bottlenecks` holds a lock on the settings for as long as it lives. Not every file system shows that to other hosts. */
static int is_locked(void) {
    int file = open(path_of("recording.probe").text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const int is_held = flock(file, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    close(file);
    return is_held;
}

void prepare_asking(void) { has_seen_lock = is_locked(); }

int is_abandoned(void) { return has_waited_in_vain || !access(path_of(ABANDONED).text, F_OK); }

/* It is not mapped, because that could take the room that was chosen for a patch. */
static const answer *read_answer(const char *name) {
    static union { answer start; char bytes[MAX_ANSWER_BYTES]; } buffer;
    int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0) return NULL;
    const ssize_t bytes = read(file, &buffer, sizeof buffer);
    close(file);
    return bytes >= (ssize_t)sizeof buffer.start && (uint64_t)bytes == buffer.start.bytes ? &buffer.start : NULL;
}

/* The file is made here and opened anew each time, because NFS is slow to show a new name. */
const answer *ask(FILE *question) {
    const path file = path_of_rank("answer");
    const int64_t deadline_ns = now_ns() + (has_seen_lock ? TIMEOUT_S : BLIND_TIMEOUT_S) * NS_PER_SECOND;
    close(open(file.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    const int has_asked = question && publish(question, "question");
    while (has_asked && now_ns() < deadline_ns && !access(file.text, F_OK) && (!has_seen_lock || is_locked())) {
        const answer *reply = read_answer(file.text);
        if (reply) return reply;
        usleep(POLL_US);
    }
    has_waited_in_vain = 1;
    leave_mark(ABANDONED);
    return NULL;
}
