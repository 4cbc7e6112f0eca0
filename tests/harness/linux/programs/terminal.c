/* Sets the terminal's flags from its arguments, and prints each read and each signal. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static void note(int number) { dprintf(1, "(signal %d)", number); }

int main(int count, char **arguments) {
    struct termios mode;
    char text[8192];
    tcgetattr(0, &mode);
    mode.c_iflag = atoi(arguments[1]), mode.c_lflag = atoi(arguments[2]);
    mode.c_cc[VMIN] = atoi(arguments[3]), mode.c_cc[VTIME] = atoi(arguments[4]);
    tcsetattr(0, TCSANOW, &mode);
    signal(SIGINT, note), signal(SIGQUIT, note), signal(SIGTSTP, note);
    dprintf(1, "ready>");
    for (int left = atoi(arguments[5]); left--;) {
        long size = read(0, text, sizeof text);
        dprintf(1, "[%ld %.*s]", size, (int)size, text);
    }
}
