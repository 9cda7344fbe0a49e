/* The program under fault: bank CONNINFO SCOREBOARD JOURNAL SEED ORM_TELLERS. Half of its tellers
 * use libpq's blocking calls, and half the asynchronous ones. */
#include "chaos/teller.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 6);
    struct scoreboard *board = scoreboard_map(argv[2]);
    FILE *journal = fopen(argv[3], "ae");
    REQUIRE(journal != NULL);
    unsigned seed = (unsigned)strtoul(argv[4], NULL, 10);
    unsigned orm_tellers = (unsigned)strtoul(argv[5], NULL, 10);

    static struct teller tellers[MOST_TELLERS];
    struct task *tasks[MOST_TELLERS];
    for (unsigned id = 0; id < board->tellers; id++) {
        client_face = (id + seed) % 2 ? ASYNC : BLOCKING;
        tellers[id] = (struct teller){
            .id = id,
            .style = id < board->tellers - orm_tellers ? HAND_WRITTEN : ORM,
            .client = client_connect("%s", argv[1]),
            .dice = dice_seeded(seed, (unsigned short)id),
            .board = board,
            .journal = journal,
            .settings = {.time_zone = "UTC", .role = "clerk"},
        };
        tasks[id] = task_start(teller_work, &tellers[id]);
    }
    for (unsigned id = 0; id < board->tellers; id++) {
        task_join(tasks[id]);
        client_finish(tellers[id].client);
    }
    REQUIRE(fclose(journal) == 0);
    return EXIT_SUCCESS;
}
