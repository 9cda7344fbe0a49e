#include "base/alarm.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Ruby raises an exception where its driver wraps a descriptor that is no socket. */
extern const char ruby_version[] __attribute__((weak, visibility("default")));

static bool set_timer(int timer, int64_t deadline)
{
    struct itimerspec when = {.it_value = {deadline / 1000, deadline % 1000 * 1000000}};
    return timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL) == 0;
}

/* The socket is connected to itself, and the kernel holds a corked byte back for 200 ms. */
static bool send_delayed_byte(int self)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    return bind(self, (struct sockaddr *)&address, size) == 0 &&
           getsockname(self, (struct sockaddr *)&address, &size) == 0 &&
           setsockopt(self, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = 20000},
                      sizeof(struct timeval)) == 0 &&
           connect(self, (struct sockaddr *)&address, size) == 0 &&
           setsockopt(self, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int)) == 0 &&
           send(self, "", 1, MSG_NOSIGNAL) == 1;
}

int alarm_open(int64_t deadline)
{
    int alarm = ruby_version ? socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)
                             : timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (alarm < 0 || (ruby_version ? send_delayed_byte(alarm) : set_timer(alarm, deadline)))
        return alarm;
    close(alarm);
    return -1;
}

bool alarm_is_socket(void)
{
    return ruby_version != NULL;
}

void alarm_set_off(int alarm)
{
    if (ruby_version)
        setsockopt(alarm, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
    else
        set_timer(alarm, 1);
}
