/* Preloaded into a program, this stops it ahead of main, and forks it for each command that it is sent.
 *
 * A command is its size and then its words, each ended by a null. The answer is the process id of the fork,
 * and later its wait status. All forks share the server's standard streams.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int Main(int, char **, char **);
typedef int Start(Main *, int, char **, void *, void *, void *, void *);

static Main *real_main;
/* Static, so that every fork finds the same heap. */
static char text[MOST_BYTES], *words[MOST_BYTES + 1];

/* Returns only in a fork, with the number of its words. */
__attribute__((noinline)) static int serve(int connection) {
  int size, status, count = 0;
  pid_t child;
  for (;;) {
    if (recv(connection, &size, sizeof size, MSG_WAITALL) != sizeof size ||
        recv(connection, text, size, MSG_WAITALL) != size || (child = fork()) < 0)
      _exit(0);
    setpgid(child, 0); /* In both, as either may come first. */
    if (child == 0)
      break;
    send(connection, &child, sizeof child, MSG_NOSIGNAL);
    if (waitpid(child, &status, 0) != child)
      _exit(1);
    send(connection, &status, sizeof status, MSG_NOSIGNAL);
  }
  close(connection);
  for (char *word = text; word < text + size; word += strlen(word) + 1)
    words[count++] = word;
  return count;
}

/* Both calls below are tail calls, which leave no frame of this file in a stack trace. */
static int forking_main(int count, char **given, char **environment) {
  unsetenv("LD_PRELOAD");
  return real_main(serve(atoi(given[1])), words, environ);
}

int __libc_start_main(Main *main, int count, char **given, void *a, void *b, void *c, void *d) {
  real_main = main;
  return ((Start *)dlsym(RTLD_NEXT, "__libc_start_main"))(forking_main, count, given, a, b, c, d);
}
