/* Chooses how soon the kernel gives up on a silent host: soon only if the loss could be healed. */
#pragma once

#include "engine/connection.h"

/* For a plain statement that has just gone out. */
void patience_choose_for_statement(struct connection *connection);

/* For before a wait for a statement whose choice was put off. */
void patience_await_answer(struct connection *connection);

/* For a command of pgheal's that goes ahead of a plain statement, or follows its end. */
void patience_choose_for_step(struct connection *connection);

/* For when the program has got some of a plain statement's rows. */
void patience_choose_for_stream(struct connection *connection);

void patience_choose_for_idling(struct connection *connection);
