/* A graph as text. A node's name is the user's, and stays text wherever it goes. */
#include "algorithm/graph.h"
#include "os/system.h"

#define ARROW " -> "
#define NUMBER_SIZE 16

static const char *name_of(const tine_graph *graph, unsigned node, char number[NUMBER_SIZE]) {
    if (graph->nodes[node].name) return graph->nodes[node].name;
    snprintf(number, NUMBER_SIZE, "#%u", node);
    return number;
}

static char printable(char byte) {
    return (char)((unsigned char)byte < ' ' || byte == 127 ? '?' : byte);
}

char *tine__describe_cycle(const tine_graph *graph, const unsigned *nodes, size_t count) {
    char number[NUMBER_SIZE];
    size_t size = TINE_NODE_NAME_MAX + 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(name_of(graph, nodes[i], number)) + strlen(ARROW);
    char *text = allocate(size), *end = text;
    for (size_t i = 0; text && i <= count; i++) {
        if (i) end = stpcpy(end, ARROW);
        for (const char *name = name_of(graph, nodes[count - 1 - (i < count ? i : 0)], number);
             *name;)
            *end++ = printable(*name++);
        *end = '\0';
    }
    return text;
}

static void write_label(const char *name, FILE *file) {
    for (; *name; name++) {
        const char *escape = *name == '"'    ? "\\\""
                             : *name == '\\' ? "\\\\"
                             : *name == '&'  ? "&amp;"
                             : *name == '\n' ? "\\n"
                                             : NULL;
        if (escape)
            fputs(escape, file);
        else
            fputc(printable(*name), file);
    }
}

static int write_dot(const tine_graph *graph, FILE *file) {
    char number[NUMBER_SIZE];
    errno = EIO; /* if the stream had failed before */
    fputs("digraph {\n", file);
    for (unsigned i = 0; i < graph->node_count; i++) {
        fprintf(file, "    %u [label=\"", i);
        write_label(name_of(graph, i, number), file);
        fputs("\"];\n", file);
    }
    for (size_t i = 0; i < graph->edge_count; i++)
        fprintf(file, "    %u" ARROW "%u;\n", graph->edges[i].from, graph->edges[i].to);
    fputs("}\n", file);
    return fflush(file) != 0 || ferror(file) ? -1 : 0;
}

int tine_graph_write_dot(const tine_graph *graph, FILE *file) {
    return graph && file ? (int)SYSTEM_ONCE(write_dot(graph, file)) : -EINVAL;
}
