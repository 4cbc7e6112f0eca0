; What callers of ray.asm pass and get back.
%ifndef RAY_INC
%define RAY_INC
%include "raycaster/world.inc"

public cast_ray, ray_trace

RAY_SHIFT           equ 10
RAY_UNIT            equ 1 << RAY_SHIFT  ; one cell, in a direction or a distance

SIDE_X              equ 0           ; the ray crossed a line of constant x
SIDE_Y              equ 1

DOORS_AS_RULED      equ 0           ; for the rules: by door_state, fully open or closed
DOORS_AS_SEEN       equ 1           ; for the picture: by door_slide, through the gap

%endif
