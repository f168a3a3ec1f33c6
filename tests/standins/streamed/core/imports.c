#include "imports.h"

#include <string.h>

Status import_check(const external_record *record, uint64_t size, bool dedicated) {
    REQUIRE(size == record->size, INVALID_VALUE, "the size is %zu, but the whole allocation has %zu bytes",
            size, record->size);
    REQUIRE(record->dedicated != (dedicated ? EXTERNAL_NOT_DEDICATED : EXTERNAL_DEDICATED), INVALID_VALUE,
            "the dedicated flag must be %s for this allocation", dedicated ? "clear" : "set");
    return OK;
}

static Status check_bounds(const Import *import, uint64_t offset, uint64_t size) {
    uint64_t limit = import->record.size;
    REQUIRE(size && offset <= limit && size <= limit - offset, INVALID_VALUE,
            "%zu bytes at offset %zu are out of bounds for an import of %zu", size, offset, limit);
    return OK;
}

Status import_buffer(Import *import, uint64_t offset, uint64_t size, Memory **buffer) {
    const external_record *record = &import->record;
    TRY(check_bounds(import, offset, size));
    REQUIRE(!record->image.width || record->image.tiling == VK_IMAGE_TILING_LINEAR ||
                record->dedicated != EXTERNAL_DEDICATED,
            INVALID_VALUE, "the memory holds an optimally tiled image, whose bytes have no known order");
    char *bytes = import->bytes + offset;
    EACH(Memory, other, LINEAR)
        REQUIRE(other->object.owner != &import->object || other->bytes >= bytes + size ||
                    bytes >= other->bytes + other->size,
                ALREADY_MAPPED, "overlapping mappings may be incoherent");
    *buffer = memory_view(import, FROM_EXTERNAL, bytes, size, "external_buffer");
    return OK;
}

/* Vulkan numbers its formats in runs that share a size. The letters give each member's kind of number. */
static bool is_format(VkFormat vulkan, Format format) {
    static const struct {
        VkFormat first;
        unsigned bytes, channels;
    } runs[] = {
        {VK_FORMAT_R8_UNORM, 1, 1},           {VK_FORMAT_R8G8_UNORM, 1, 2},
        {VK_FORMAT_R8G8B8A8_UNORM, 1, 4},     {VK_FORMAT_B8G8R8A8_UNORM, 1, 4},
        {VK_FORMAT_R16_UNORM, 2, 1},          {VK_FORMAT_R16G16_UNORM, 2, 2},
        {VK_FORMAT_R32_UINT, 4, 1},           {VK_FORMAT_R32G32_UINT, 4, 2},
        {VK_FORMAT_R16G16B16A16_UNORM, 2, 4}, {VK_FORMAT_R32G32B32A32_UINT, 4, 4},
    };
    const char *numbers = format.bytes == 1 ? "usususu" : format.bytes == 2 ? "usususf" : "usf";
    for (size_t i = 0; i < COUNT(runs); i++) {
        size_t member = (size_t)vulkan - runs[i].first;
        if (runs[i].bytes == format.bytes && runs[i].channels == format.channels && member < strlen(numbers))
            return numbers[member] == "usf"[format.number];
    }
    return false;
}

static Status check_image(const external_record *record, uint64_t offset, Shape shape, unsigned levels,
                          bool color_target) {
    const external_image *image = &record->image;
    REQUIRE(!record->buffer_size, INVALID_VALUE, "the memory is dedicated to a buffer");
    if (!image->width || (image->offset != offset && record->dedicated != EXTERNAL_DEDICATED)) return OK;
    size_t depth = at_least_one(shape.depth);
    REQUIRE(image->offset == offset && image->width == shape.width &&
                image->height == at_least_one(shape.height) && image->depth == (shape.layered ? 1 : depth) &&
                image->layers == (shape.layered ? depth : 1) && image->levels == levels,
            INVALID_VALUE, "the exporter's image is %u x %u x %u with %u layers and %u levels, at offset %zu",
            image->width, image->height, image->depth, image->layers, image->levels, image->offset);
    REQUIRE(is_format(image->format, shape.format), INVALID_VALUE,
            "the format is not the exporter's, VkFormat %u", image->format);
    REQUIRE(image->tiling == VK_IMAGE_TILING_OPTIMAL, INVALID_VALUE,
            "an array needs an optimally tiled image");
    REQUIRE(color_target || !(image->usage & VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT), INVALID_VALUE,
            "the image can be a render target, so it needs the colour attachment flag");
    return OK;
}

typedef struct {
    Shape shape;
    size_t offset, row_pitch, slice_pitch;
} Level;

static size_t lay_out(Shape shape, unsigned count, Level *levels) {
    size_t size = 0;
    for (unsigned i = 0; i < count; i++) {
        size_t row_pitch = external_row_pitch(shape.width, texel_size(shape.format));
        levels[i] = (Level){shape, size, row_pitch, row_pitch * external_row_count(shape.height)};
        size += levels[i].slice_pitch * at_least_one(shape.depth);
        if (shape.width > 1) shape.width /= 2;
        if (shape.height > 1) shape.height /= 2;
        if (shape.depth > 1 && !shape.layered) shape.depth /= 2;
    }
    return size;
}

Status import_image(Import *import, uint64_t offset, Shape shape, unsigned count, bool color_target,
                    Mipmap **made) {
    TRY(shape_check(&shape));
    REQUIRE(count && count <= MAX_LEVELS, INVALID_VALUE, "an image cannot have %u levels", count);
    TRY(check_image(&import->record, offset, shape, count, color_target));
    Level levels[MAX_LEVELS];
    TRY(check_bounds(import, offset, lay_out(shape, count, levels)));

    Mipmap *mipmap = *made = object_child(MIPMAPPED_ARRAY, sizeof *mipmap, import, "mipmapped_array");
    mipmap->level_count = count;
    for (unsigned i = 0; i < count; i++) {
        Memory *array =
            array_view(mipmap, FROM_EXTERNAL, import->bytes + offset + levels[i].offset, &levels[i].shape);
        array->row_pitch = levels[i].row_pitch;
        array->slice_pitch = levels[i].slice_pitch;
        mipmap->levels[i] = array->object.handle;
    }
    return OK;
}

Status mipmap_level(Mipmap *mipmap, unsigned level, Memory **array) {
    REQUIRE(level < mipmap->level_count, INVALID_VALUE, "there is no level %u", level);
    *array = object_find(ARRAY, mipmap->levels[level]);
    return OK;
}

Status mipmap_destroy(Mipmap *mipmap) {
    bool busy = object_children_queued(mipmap, ARRAY);
    object_kill_children(mipmap, ARRAY);
    object_kill(mipmap);
    REQUIRE(!busy, ILLEGAL_STATE, "queued work still uses this mipmapped array");
    return OK;
}

Status import_destroy(Import *import) {
    bool mapped = object_has_children(import, LINEAR) || object_has_children(import, MIPMAPPED_ARRAY);
    Status status = import_let_go(import);
    object_kill(import);
    REQUIRE(!mapped, ILLEGAL_STATE, "a buffer or array is still mapped onto the memory");
    return status;
}
