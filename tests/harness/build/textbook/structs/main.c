#include <assert.h>
#include <stdio.h>

struct point { long x; double y; };
struct point mirrored(struct point);

int main(void) {
    struct point p = mirrored((struct point){3, 1.25});
    assert(p.x == -3);
    printf("(%ld, %g)\n", p.x, p.y);
    return 0;
}
