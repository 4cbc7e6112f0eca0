/* Prints the largest of the numbers on standard input. */
#include <stdio.h>

int largest(const int *values, int count);

int main(void) {
    int values[100], count = 0;
    while (count < 100 && scanf("%d", &values[count]) == 1)
        count++;
    printf("%d\n", largest(values, count));
    return 0;
}
