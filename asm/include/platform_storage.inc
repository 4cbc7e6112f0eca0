; The platform's storage. Part of platform.inc.
;
; A failure is a negative number: one of STORAGE_* below, or another that only
; storage_error_append can explain. A name is a string of at most MAX_NAME_BYTES. A PC keeps one
; document on its disk, and takes every name to mean that one.
%ifndef PLATFORM_STORAGE_INC
%define PLATFORM_STORAGE_INC

;   storage_read        rdi = name, rsi = buffer, edx = its size. Read a file, or as much
;                       as fits. out: eax = bytes read, or a failure
;   storage_error_append    rdi = destination, eax = a failure. Say what went wrong, in at
;                       most 40 bytes. out: rdi = at the zero byte after the text
public storage_read, storage_error_append

MAX_NAME_BYTES      equ 4000

STORAGE_ABSENT      equ -2          ; nothing has that name
STORAGE_CHANGED     equ -5000       ; from document_save
STORAGE_NO_DISK     equ -5001       ; a PC with nowhere to keep anything

; The "document" is the one file that the player is changing: a level or a world.
;   document_given      quadword: the name of the platform's own document, as on a PC; or 0
;   document_open       rdi = name, a string that must stay valid. Remember the file's state, so
;                       that a change by another program can be noticed. The file need
;                       not exist. Use storage_read to get its contents.
;                       out: eax = 1 if unsaved changes to it were rescued earlier, else 0
;   document_rename     rdi = name. For "save as": later saves go there, and the first
;                       gives STORAGE_CHANGED if a file with contents is there already.
;   document_save       rdi = bytes, esi = their count. Replace the contents in one step, or
;                       leave them as they were. out: eax = 0, or a failure. With
;                       STORAGE_CHANGED another program has written the file since it was
;                       opened or saved; saving again overwrites that.
;   document_read_rescued   rsi = buffer, edx = its size. Read the newest rescued copy.
;                       out: eax = bytes read, or a failure
;   document_restored   dword: set it after loading that copy, and the next save removes the copy.
public document_open, document_rename, document_save, document_read_rescued, document_restored
public document_given

; Rescue: keeping unsaved changes in a copy of their own, when the game cannot ask the player.
;   platform_rescue     quadword: the game's routine for rescuing unsaved changes, or 0. It
;                       passes them to document_rescue and returns a string to print, or
;                       returns 0 if there are none. In a terminal it is called when a signal,
;                       a crash or a hang-up ends the game. A PC gets no warning of a power
;                       cut, and so calls it every few seconds, between two ticks.
;   document_rescue     rdi = room for RESCUE_MESSAGE_BYTES, rsi = bytes, edx = their count.
;                       Keep them beside the document, and say where they are or why that
;                       failed. out: eax = 0, or a failure; rdi = at the message's zero byte
public platform_rescue, document_rescue

RESCUE_MESSAGE_BYTES equ 2 * MAX_NAME_BYTES + 128

%endif
