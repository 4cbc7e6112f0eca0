; What callers of ray.asm pass and get back.
%ifndef RAY_INC
%define RAY_INC
%include "raycaster/world.inc"

public cast_ray, ray_trace

RAY_SHIFT           equ 10
RAY_UNIT            equ 1 << RAY_SHIFT  ; one cell, in a direction or a distance

SIDE_X              equ 0           ; the ray crossed a line of constant x
SIDE_Y              equ 1

DOORS_AS_RULED      equ 0           ; door_state: all or nothing
DOORS_AS_SEEN       equ 1           ; door_slide: through the gap between the leaves

%endif
