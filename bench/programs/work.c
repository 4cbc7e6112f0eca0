/* Ordinary C: an insertion sort, a qsort with a callback, a switch, and some strings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FEW = 9000, MANY = 100000 };
static int numbers[MANY];

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void fill(int count) {
    unsigned state = 1;
    for (int i = 0; i < count; i++) numbers[i] = (state = state * 1103515245 + 12345) >> 12;
}

static void insertion_sort(int count) {
    for (int i = 1; i < count; i++) {
        int value = numbers[i], j = i;
        for (; j > 0 && numbers[j - 1] > value; j--) numbers[j] = numbers[j - 1];
        numbers[j] = value;
    }
}

int main(void) {
    char text[32];
    unsigned long total = 0;
    fill(FEW);
    insertion_sort(FEW);
    fill(MANY);
    qsort(numbers, MANY, sizeof *numbers, compare);
    for (int i = 0; i < MANY; i++) {
        switch (numbers[i] % 6) {
        case 0: total += snprintf(text, sizeof text, "%d", numbers[i]) + strlen(text); break;
        case 1: total *= 3; break;
        case 2: total ^= i; break;
        case 3: total -= 7; break;
        case 4: total >>= 1; break;
        default: total++;
        }
    }
    printf("%lu\n", total);
}
