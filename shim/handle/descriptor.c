#include "handle/descriptor.h"

#include "base/alarm.h"
#include "base/clock.h"
#include "base/registry.h"
#include "handle/holders.h"
#include "libpq/divert.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    MOST_LOOKS = 2,    /* some programs register the number only after their first poll */
    LOOK_EVERY = 1000, /* ms */
};

/* From each socket of libpq's that is behind a number of the program's to its struct descriptor. */
static struct registry shared_numbers;
static _Thread_local bool lifts_sockets __attribute__((tls_model("initial-exec")));

static const void *key_of(int number)
{
    return (const void *)((uintptr_t)number + 1);
}

static rlim_t descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

/* A program that uses select aborts if pgheal's descriptors push its own past FD_SETSIZE. */
static int lift(int number)
{
    int high = number >= 0 && number < FD_SETSIZE && descriptor_limit() >= 2UL * FD_SETSIZE
                   ? fcntl(number, F_DUPFD_CLOEXEC, FD_SETSIZE)
                   : -1;
    if (high < 0)
        return number;
    close(number);
    return high;
}

static int open_socket_for_libpq(int domain, int type, int protocol)
{
    int number = socket(domain, type, protocol);
    return lifts_sockets ? lift(number) : number;
}

static int close_for_libpq(int number)
{
    struct descriptor *descriptor = registry_remove(&shared_numbers, key_of(number));
    if (descriptor && number == descriptor->real)
        descriptor->real = -1;
    if (!descriptor || number != descriptor->number)
        return close(number);
    int saved_errno = errno;
    descriptor->owner = descriptor_is_diverted(descriptor) ? DESCRIPTOR_UNSEEN : DESCRIPTOR_OURS;
    errno = saved_errno;
    return descriptor->owner == DESCRIPTOR_OURS ? 0 : close(number);
}

void descriptor_setup(const struct libpq *pq)
{
    static atomic_bool is_set_up[LIBPQ_MAX_COPIES];
    if (!is_set_up[pq->index])
        is_set_up[pq->index] = libpq_divert(pq, "close", (void *)close_for_libpq) &&
                               libpq_divert(pq, "socket", (void *)open_socket_for_libpq);
}

void descriptor_lift_sockets(bool is_on)
{
    lifts_sockets = is_on;
}

bool descriptor_can_be_spared(void)
{
    int next = lift(eventfd(0, EFD_CLOEXEC));
    close(next);
    return next >= 0 && (rlim_t)next < descriptor_limit() / 4 * 3;
}

int descriptor_spare_copy(int number)
{
    int copy = fcntl(number, F_DUPFD_CLOEXEC, number);
    if (copy < 0 || (rlim_t)copy < descriptor_limit() / 4 * 3)
        return copy;
    close(copy);
    return -1;
}

void descriptor_init(struct descriptor *descriptor)
{
    *descriptor = (struct descriptor){.number = -1, .timer = -1, .parked = -1, .real = -1};
}

static void remember(struct descriptor *descriptor)
{
    struct stat status = {0};
    fstat(descriptor->number, &status);
    descriptor->device = status.st_dev;
    descriptor->inode = status.st_ino;
}

bool descriptor_is_diverted(const struct descriptor *descriptor)
{
    struct stat status;
    return descriptor->owner != DESCRIPTOR_UNSEEN &&
           (fstat(descriptor->number, &status) != 0 || status.st_dev != descriptor->device ||
            status.st_ino != descriptor->inode);
}

static int open_ended_socket(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return -1;
    close(pair[1]);
    return pair[0];
}

int descriptor_show(struct descriptor *descriptor, int real)
{
    if (descriptor->owner != DESCRIPTOR_UNSEEN)
        return descriptor->number;
    descriptor->number = real < 0 ? open_ended_socket() : real;
    if (descriptor->number < 0 ||
        (real >= 0 && !registry_add(&shared_numbers, key_of(real), descriptor)))
        return -1;
    descriptor->owner = real < 0 ? DESCRIPTOR_OURS : DESCRIPTOR_LIBPQS;
    remember(descriptor);
    return descriptor->number;
}

static struct held held_at(const struct descriptor *descriptor)
{
    return (struct held){descriptor->number, descriptor->timer,
                         descriptor->parked >= 0 ? descriptor->parked : descriptor->real};
}

bool descriptor_is_held(const struct descriptor *descriptor)
{
    return descriptor->owner != DESCRIPTOR_UNSEEN && holders_exist(held_at(descriptor));
}

/* A crowd that all looked would take seconds. Its members wait alike, so a few can tell. */
static bool look_for_holders(int number, unsigned look)
{
    static atomic_bool has_found;
    static _Atomic int64_t looked_at[MOST_LOOKS];
    if (!has_found) {
        if (looked_at[look] && clock_now() - looked_at[look] < LOOK_EVERY)
            return false;
        looked_at[look] = clock_now();
    }
    bool is_held = holders_exist((struct held){number, -1, -1});
    if (is_held)
        has_found = true;
    return is_held;
}

bool descriptor_pin(struct descriptor *descriptor, int number, bool is_libpqs)
{
    /* A program that takes only sockets could not be given a set. */
    if (descriptor->owner != DESCRIPTOR_UNSEEN || number < 0 || alarm_is_socket() ||
        descriptor->looks == MOST_LOOKS || !look_for_holders(number, descriptor->looks++))
        return false;
    if (is_libpqs)
        return descriptor_show(descriptor, number) >= 0;
    descriptor->owner = DESCRIPTOR_OURS;
    descriptor->number = number;
    remember(descriptor);
    return true;
}

static void note_real(struct descriptor *descriptor, int real)
{
    if (descriptor->real >= 0)
        registry_remove(&shared_numbers, key_of(descriptor->real));
    descriptor->real = real;
    if (real >= 0)
        registry_add(&shared_numbers, key_of(real), descriptor);
}

static void close_timer(struct descriptor *descriptor)
{
    if (descriptor->timer >= 0) {
        holders_note_own_set(descriptor->number, false);
        close(descriptor->timer);
    }
    descriptor->timer = -1;
}

/* Returns false if the number is no longer pgheal's to change. */
static bool put_behind(struct descriptor *descriptor, int source)
{
    if (descriptor->owner == DESCRIPTOR_OURS && descriptor_is_diverted(descriptor)) {
        descriptor->owner = DESCRIPTOR_UNSEEN;
        note_real(descriptor, -1);
    }
    bool is_possible = descriptor->owner != DESCRIPTOR_UNSEEN && source >= 0;
    if (is_possible) {
        holders_replace(held_at(descriptor), source);
        remember(descriptor);
    }
    close_timer(descriptor);
    return is_possible;
}

static bool start_waiting(struct descriptor *descriptor)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    int timer = lift(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    bool must_park = descriptor->owner == DESCRIPTOR_LIBPQS;
    if (must_park)
        descriptor->parked = lift(fcntl(descriptor->number, F_DUPFD_CLOEXEC, 0));
    bool is_waiting =
        epoll_ctl(set, EPOLL_CTL_ADD, timer, &(struct epoll_event){.events = EPOLLIN}) == 0 &&
        (!must_park || descriptor->parked >= 0) && put_behind(descriptor, set);
    close(set);
    if (!is_waiting) {
        close(timer);
        return false;
    }
    descriptor->timer = timer;
    holders_note_own_set(descriptor->number, true);
    return true;
}

bool descriptor_wait(struct descriptor *descriptor, struct wait wait)
{
    if (descriptor->owner == DESCRIPTOR_UNSEEN)
        return true;
    if (descriptor->timer < 0 && !start_waiting(descriptor))
        return descriptor->owner == DESCRIPTOR_UNSEEN;
    if (wait.fd == descriptor->number) /* libpq's socket, which the set has displaced */
        wait.fd = descriptor->parked;
    /* What was watched before may be closed by now, and its number another thread's. So it is not
     * removed: it fires once at most, and this disarms it. */
    epoll_wait(descriptor->number, (struct epoll_event[4]){0}, 4, 0);
    struct epoll_event once = {.events = (uint32_t)wait.events | EPOLLONESHOT};
    if (wait.fd >= 0 && epoll_ctl(descriptor->number, EPOLL_CTL_MOD, wait.fd, &once) != 0)
        epoll_ctl(descriptor->number, EPOLL_CTL_ADD, wait.fd, &once);
    struct itimerspec alarm = {.it_value = {wait.deadline / 1000, wait.deadline % 1000 * 1000000}};
    timerfd_settime(descriptor->timer, TFD_TIMER_ABSTIME, &alarm, NULL);
    return true;
}

void descriptor_resume(struct descriptor *descriptor, int real)
{
    if (descriptor->parked >= 0) {
        put_behind(descriptor, descriptor->parked);
        close(descriptor->parked);
        descriptor->parked = -1;
    } else if (descriptor->owner == DESCRIPTOR_OURS && real >= 0 && put_behind(descriptor, real)) {
        note_real(descriptor, real);
    }
}

void descriptor_silence(struct descriptor *descriptor)
{
    if (descriptor->owner != DESCRIPTOR_OURS)
        return;
    int silent = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    put_behind(descriptor, silent);
    close(silent);
}

void descriptor_detach(struct descriptor *descriptor, int real)
{
    int ended = open_ended_socket();
    if (ended < 0)
        return;
    dup3(ended, descriptor->parked >= 0 ? descriptor->parked : real, O_CLOEXEC);
    close(ended);
    if (descriptor->parked >= 0)
        descriptor_resume(descriptor, real);
    else if (descriptor->owner == DESCRIPTOR_LIBPQS)
        remember(descriptor);
}

void descriptor_release(struct descriptor *descriptor)
{
    if (descriptor->parked >= 0)
        descriptor_resume(descriptor, -1);
    close_timer(descriptor);
    note_real(descriptor, -1);
    if (descriptor->owner == DESCRIPTOR_LIBPQS)
        registry_remove(&shared_numbers, key_of(descriptor->number));
    else if (descriptor->owner == DESCRIPTOR_OURS)
        close(descriptor->number);
    descriptor_init(descriptor);
}
