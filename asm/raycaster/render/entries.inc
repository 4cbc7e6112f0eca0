; What the main loop calls in render/. Each is described in frame.asm.
%ifndef ENTRIES_INC
%define ENTRIES_INC
%include "raycaster/world.inc"

public render_init, render_start_screen, render_frame

%endif
