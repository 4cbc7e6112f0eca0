; Macros for pictures that are drawn as text in the source. The assembler packs each row into
; runs of one colour, in the layout of `struc Picture` in render.inc.
;
;   picture NAME [, SMALLER]    SMALLER is another picture, to draw when this has little room
;   mirrored NAME [, SMALLER]   the same, for a picture whose rows give only its left half
;   legend "abc", COLOUR        these characters stand for COLOUR and the colours after it
;   row "..abba.."              a dot is transparent
;   endpicture
%ifndef ART_INC
%define ART_INC

%include "raycaster/render/render.inc"

%macro picture 1-2.nolist 0
    begin_picture %1, %2, 0
%endmacro

%macro mirrored 1-2.nolist 0
    begin_picture %1, %2, 1
%endmacro

%macro begin_picture 3.nolist
    table %1
    %assign %$mirrored %3
    %assign %$height 0
    %assign %$entries 1
    %assign %$entry46 0                     ; 46 is the dot
    db      %1.width, %1.height
    dd      %2
    db      %3, 0
%endmacro

%macro legend 2.nolist
    %assign %%index 0
    %rep %strlen(%1)
        %assign %%character %substr(%1, %%index + 1, 1)
        %assign %$entry%[%%character] %$entries
        db      %2 + %%index
        %assign %$entries %$entries + 1
        %assign %%index %%index + 1
    %endrep
%endmacro

%macro row 1.nolist
    %if %$height == 0
        times LEGEND_SIZE - %$entries db 0
        %assign %$width %strlen(%1)
    %endif
    %if %strlen(%1) != %$width || %$width << %$mirrored > MAX_PICTURE_WIDTH
        %error this row has the wrong width
    %endif
    %assign %$height %$height + 1
    %xdefine %%runs
    %assign %%bytes 2
    %assign %%length 0
    %assign %%index 1
    %rep %$width
        %assign %%character %substr(%1, %%index, 1)
        %assign %%index %%index + 1
        %assign %%length %%length + 1
        %assign %%next %substr(%strcat(%1, `\n`), %%index, 1)
        %if %%next != %%character || %%length == 0xFF >> RUN_LENGTH_SHIFT
            %if %%character != '.' || %%next != `\n` || %$mirrored   ; a row need not end in dots
                %assign %%run %%length << RUN_LENGTH_SHIFT | %$entry%[%%character]
                %xdefine %%runs %%runs, %%run
                %assign %%bytes %%bytes + 1
            %endif
            %assign %%length 0
        %endif
    %endrep
    db      %%bytes %%runs, 0
%endmacro

%macro endpicture 0.nolist
    %[%$name].width equ %$width << %$mirrored
    %[%$name].height equ %$height
    endtable
%endmacro

%endif
