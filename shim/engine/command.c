#include "engine/command.h"

#include "base/hot.h"

#include <stdlib.h>

enum {
    MOST_IN_ONE_ROUND_TRIP = 7
};

static void keep_spare(struct queue *queue, struct command *command)
{
    command->next = queue->spare;
    queue->spare = command;
    queue->spare_count++;
}

bool queue_reserve(struct queue *queue)
{
    for (struct command *command; queue->spare_count < MOST_IN_ONE_ROUND_TRIP;
         keep_spare(queue, command))
        if (!(command = malloc(sizeof *command)))
            return false;
    return true;
}

HOT struct command *queue_new_command(struct queue *queue, enum command_kind kind)
{
    struct command *command = queue->spare;
    if (command) {
        queue->spare = command->next;
        queue->spare_count--;
    } else if (!(command = malloc(sizeof *command))) {
        return NULL;
    }
    *command = (struct command){.kind = kind};
    return command;
}

void command_free_observation(struct observation *observation)
{
    observation_clear(observation);
    free(observation);
}

HOT void queue_discard(struct queue *queue, const struct libpq *pq, struct command *command)
{
    if (command->kind == COMMAND_OWN) {
        pq->PQclear(command->answer);
        prepared_release(command->prepared);
    }
    if (command->copy)
        free(command->copy);
    if (command->observation)
        command_free_observation(command->observation);
    if (command->lock)
        free(command->lock);
    if (queue->spare_count < MOST_IN_ONE_ROUND_TRIP)
        keep_spare(queue, command);
    else
        free(command);
}

void queue_rewind(struct queue *queue, const struct libpq *pq)
{
    struct command_list all = {0};
    struct command_list *lists[] = {&queue->answered, &queue->sent, &queue->waiting};
    queue->syncs = queue->sent_syncs = queue->sent_prepares = queue->sent_unnamed = 0;
    for (size_t i = 0; i < sizeof lists / sizeof(struct command_list *); i++) {
        for (struct command *command; (command = command_take_first(lists[i]));) {
            if (command->kind == COMMAND_OWN) {
                queue_discard(queue, pq, command);
                continue;
            }
            command->progress = (struct progress){0};
            command->answer = NULL;
            command->is_rejected = command->loses_unnamed = false;
            queue->syncs += command->kind == COMMAND_SYNC;
            command_append(&all, command);
        }
    }
    queue->waiting = all;
    queue->newest_sent = NULL;
}

struct command *queue_answer_first(struct queue *queue, const struct libpq *pq)
{
    struct command_list later = {0};
    bool is_first = true;
    for (struct command *command; (command = command_take_first(&queue->sent));) {
        if (command->kind == COMMAND_OWN) {
            queue_discard(queue, pq, command);
        } else {
            command_append(is_first ? &queue->answered : &later, command);
            is_first = false;
        }
    }
    queue->sent = later;
    return queue->answered.last;
}

void queue_clear(struct queue *queue, const struct libpq *pq)
{
    queue_rewind(queue, pq);
    for (struct command *command; (command = command_take_first(&queue->waiting));)
        queue_discard(queue, pq, command);
    queue->syncs = 0;
}

void queue_free(struct queue *queue, const struct libpq *pq)
{
    queue_clear(queue, pq);
    for (struct command *spare; (spare = queue->spare); free(spare))
        queue->spare = spare->next;
    queue->spare_count = 0;
}
