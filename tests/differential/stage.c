#include "differential/stage.h"

#include "differential/backends.h"
#include "differential/player.h"
#include "differential/relay.h"
#include "differential/schema.h"
#include "support/process.h"
#include "support/wire.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BARE_LIBPQ = POLICY_COUNT,
    RUNS_BETWEEN_VACUUMS = 1000,
};

struct stage_options stage_options = {.patience_ms = PATIENCE_MS};

struct player_process {
    pid_t pid; /* 0 until it is needed */
    int channel;
};

static struct {
    struct server *server;
    struct observer observer;
    int port;
    int log; /* the players' output */
    int board_file;
    struct board *board;
    struct player_process players[POLICY_COUNT + 1];
    unsigned runs;
} stage;

static struct board *map_board(int file)
{
    void *board = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(board != MAP_FAILED);
    return board;
}

static void restart_server(bool by_crash)
{
    /* A commit flushes the WAL. Otherwise a sequence could rightly give a number twice. */
    if (by_crash)
        observer_query(stage.observer, "SELECT pg_logical_emit_message(true, '', '')");
    observer_close(stage.observer);
    backends_forget();
    (by_crash ? server_crash : server_stop)(stage.server);
    server_start(stage.server);
    stage.observer = observer_open(stage.server);
    schema_prepare(stage.observer);
}

struct board *stage_open(void)
{
    stage.server = server_new();
    /* Every retired backend would log two errors. */
    server_configure(stage.server, "log_min_messages = panic");
    stage.observer = observer_open(stage.server);
    schema_create(stage.observer, stage.server->version);
    stage.port = relay_start(restart_server);
    stage.board_file = memfd_create("board", 0);
    REQUIRE(stage.board_file >= 0 && ftruncate(stage.board_file, sizeof(struct board)) == 0);
    stage.board = map_board(stage.board_file);
    file_write(scratch_path("player.log").text, "w", "");
    stage.log = open(scratch_path("player.log").text, O_RDWR | O_CLOEXEC);
    REQUIRE(stage.log >= 0);
    return stage.board;
}

int stage_be_player(char **arguments)
{
    player_serve(map_board((int)strtol(arguments[0], NULL, 10)),
                 (int)strtol(arguments[1], NULL, 10), arguments[2]);
    return EXIT_SUCCESS;
}

static void set_variables(const struct policy_variables *policy)
{
    static const char *const options[][2] = {
        {"PGHEAL_PING_AFTER", "0"},
        {"PGHEAL_CONFLICT_RETRIES", "1"},
        {"PGHEAL_SERIALIZE",
         "UPDATE item SET v = v + $1 WHERE k = $2; DELETE FROM item WHERE k = $1"},
        {"PGHEAL_LISTEN", "resume"},
    };
    setenv("PGHEAL_RETRY", policy->retry, 1);
    setenv("PGHEAL_TRANSACTIONS", policy->transactions, 1);
    /* The default keeps the settings, where libpq's own PQreset drops them. */
    setenv("PGHEAL_RESET", "clean", 1);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setenv(options[i][0], policy->has_options ? options[i][1] : "", 1);
}

static void start_player(unsigned kind)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    REQUIRE(fcntl(ends[1], F_SETFD, 0) == 0);
    if (kind != BARE_LIBPQ)
        set_variables(&policies[kind]);
    struct text conninfo = text_of("host=127.0.0.1 port=%d user=postgres dbname=postgres"
                                   " sslmode=disable gssencmode=disable",
                                   stage.port);
    stage.players[kind].channel = ends[0];
    stage.players[kind].pid = process_start((struct command){
        .arguments = ARGUMENTS("/proc/self/exe", "--player", text_of("%d", stage.board_file).text,
                               text_of("%d", ends[1]).text, conninfo.text),
        .output = scratch_path("player.log").text,
        .preloaded = kind != BARE_LIBPQ,
    });
    close(ends[1]);
}

static void end_player(struct player_process *player, struct transcript *transcript, bool has_hung)
{
    if (has_hung)
        kill(player->pid, SIGKILL);
    int status = process_wait(player->pid);
    close(player->channel);
    player->pid = 0;
    transcript->complaint =
        text_of("at step %u, the program %s", transcript->current_step + 1,
                has_hung ? "hung" : text_of("ended with status %d", status).text);
}

static void attend(struct player_process *player, struct transcript *transcript)
{
    const struct script *script = &stage.board->script;
    for (char word = 0; word != PLAYER_DONE;) {
        if (word == PLAYER_PAUSES)
            relay_settle();
        if (word == PLAYER_PAUSES && transcript->current_step < script->count)
            relay_arm(script->steps[transcript->current_step].fault);
        wire_send(player->channel, "", 1);
        bool has_hung = !relay_until_readable(player->channel, stage_options.patience_ms);
        if (has_hung || !wire_receive(player->channel, &word, 1)) {
            end_player(player, transcript, has_hung);
            return;
        }
    }
}

const struct transcript *stage_run(enum run run)
{
    struct board *board = stage.board;
    struct transcript *transcript = &board->transcripts[run];
    unsigned kind = run == RUN_HEALTHY || run == RUN_FAULTY ? board->script.policy : BARE_LIBPQ;
    if (!stage.players[kind].pid)
        start_player(kind);
    if (++stage.runs % RUNS_BETWEEN_VACUUMS == 0)
        observer_query(stage.observer, "VACUUM");

    board->run = run;
    memset(transcript, 0,
           offsetof(struct transcript, outcomes) + board->script.count * sizeof(struct outcome));
    backends_prepare(stage.server, stage_options.has_fresh_backends);
    relay_begin_run(&transcript->strikes);
    attend(&stage.players[kind], transcript);
    if (!relay_end_run(stage_options.patience_ms))
        transcript->complaint = text_of("a link stayed open after PQfinish");
    if (read(stage.log, transcript->log.text, sizeof transcript->log.text - 1) > 0)
        REQUIRE(ftruncate(stage.log, 0) == 0 && lseek(stage.log, 0, SEEK_SET) == 0);
    transcript->tables = schema_take_rows(stage.observer);
    if (kind == BARE_LIBPQ && transcript->complaint.text[0]) {
        script_print(&board->script, stderr);
        FAIL("On bare libpq, %s. The fault is in this test.\n%s", transcript->complaint.text,
             transcript->log.text);
    }
    return transcript;
}
