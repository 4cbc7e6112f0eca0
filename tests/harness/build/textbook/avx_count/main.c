#include <stdio.h>

size_t count_byte(const char *text, size_t blocks, int byte);

int main(void) {
    static const char text[64] = "she sells sea shells on the sea shore, so it seems";
    printf("%zu %zu\n", count_byte(text, 2, 's'), count_byte(text, 2, 'e'));
    return 0;
}
