// Draws a few spheres by tracing rays on two threads, and writes the picture as a PPM file to standard output.
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 160, HEIGHT = 100, THREAD_COUNT = 2, SPHERE_COUNT = 40, SHADOW_RAYS = 3, BOUNCES = 1 };

typedef double vector __attribute__((vector_size(4 * sizeof(double))));

struct ray {
    vector origin, direction;
};

struct sphere {
    vector center, color;
    double radius;
    bool is_mirror;
};

struct hit {
    const struct sphere *sphere;
    vector point, normal;
};

#define DOT(a, b) ((a)[0] * (b)[0] + (a)[1] * (b)[1] + (a)[2] * (b)[2])
#define UNIT(a) ((a) / sqrt(DOT(a, a)))

static struct sphere spheres[SPHERE_COUNT];
static vector picture[HEIGHT][WIDTH];
static _Thread_local unsigned seed;

static double chance(void)
{
    return (double)rand_r(&seed) / RAND_MAX - 0.5;
}

static void build_scene(void)
{
    spheres[0] = (struct sphere){{0, -1001, 0}, {0.8, 0.7, 0.6}, 1000};
    for (int i = 1; i < SPHERE_COUNT; i++)
        spheres[i] = (struct sphere){
            {9 * chance(), -0.3, 7 + 6 * chance()}, {0.6 + chance(), 0.6 + chance(), 0.6 + chance()}, 0.7, i % 5};
}

static const struct sphere *nearest_sphere(const struct ray *ray, double *distance)
{
    const struct sphere *nearest = NULL;
    *distance = INFINITY;
    for (const struct sphere *sphere = spheres; sphere < spheres + SPHERE_COUNT; sphere++) {
        vector offset = sphere->center - ray->origin;
        double along = DOT(offset, ray->direction);
        double rest = along * along - DOT(offset, offset) + sphere->radius * sphere->radius;
        if (rest > 0 && along - sqrt(rest) > 1e-4 && along - sqrt(rest) < *distance) {
            *distance = along - sqrt(rest);
            nearest = sphere;
        }
    }
    return nearest;
}

static bool intersect(const struct ray *ray, struct hit *hit)
{
    double distance;
    if (!(hit->sphere = nearest_sphere(ray, &distance)))
        return false;
    hit->point = ray->origin + ray->direction * distance;
    hit->normal = (hit->point - hit->sphere->center) / hit->sphere->radius;
    return true;
}

static void aim_at_lamp(struct ray *ray)
{
    vector way = (vector){-6 + chance(), 9, 2 + chance()} - ray->origin;
    ray->direction = UNIT(way);
}

static bool is_in_shadow(const struct ray *ray)
{
    double distance;
    return nearest_sphere(ray, &distance);
}

static double direct_light(const struct hit *hit)
{
    double light = 0;
    for (int i = 0; i < SHADOW_RAYS; i++) {
        struct ray ray = {hit->point};
        aim_at_lamp(&ray);
        light += is_in_shadow(&ray) ? 0 : fmax(DOT(ray.direction, hit->normal), 0) / SHADOW_RAYS;
    }
    return light;
}

static double noise(double x, double z)
{
    return sin(1.7 * x + cos(2.3 * z));
}

static double marble(const struct hit *hit)
{
    double veins = 0;
    for (int scale = 1; scale <= 4; scale *= 2)
        veins += noise(hit->point[0] * scale, hit->point[2] * scale) / scale;
    return 0.8 + 0.1 * veins;
}

static void trace_ray(const struct ray *ray, int bounces, vector *color);

static void reflect(const struct ray *ray, const struct hit *hit, int bounces, vector *color)
{
    vector seen;
    trace_ray(&(struct ray){hit->point, ray->direction - hit->normal * 2 * DOT(ray->direction, hit->normal)}, bounces,
              &seen);
    *color = *color * 0.4 + seen * 0.6;
}

static void shade(const struct ray *ray, const struct hit *hit, int bounces, vector *color)
{
    *color = hit->sphere->color * (0.15 + direct_light(hit)) * (hit->sphere == spheres ? marble(hit) : 1);
    if (bounces && hit->sphere->is_mirror)
        reflect(ray, hit, bounces - 1, color);
}

static void sky(const struct ray *ray, vector *color)
{
    *color = (vector){0.3, 0.5, 0.9} + 0.5 * exp(-6 * fabs(ray->direction[1]));
}

static void trace_ray(const struct ray *ray, int bounces, vector *color)
{
    struct hit hit;
    if (intersect(ray, &hit))
        shade(ray, &hit, bounces, color);
    else
        sky(ray, color);
}

static void aim_camera(int x, int y, struct ray *ray)
{
    vector way = {(x + chance()) / HEIGHT - 0.8, 0.2 - (y + chance()) / HEIGHT * 0.8, 1};
    *ray = (struct ray){{0, 1.5, 0}, UNIT(way)};
}

static void render_row(int y)
{
    for (int x = 0; x < WIDTH; x++) {
        struct ray ray;
        aim_camera(x, y, &ray);
        trace_ray(&ray, BOUNCES, &picture[y][x]);
    }
}

static void *worker(void *first_row)
{
    for (int y = *(int *)first_row; y < HEIGHT; y += THREAD_COUNT)
        render_row(y);
    return NULL;
}

static int tone_map(double light)
{
    return (int)(255 * pow(fmin(light, 1), 1 / 2.2));
}

static void write_pixel(const vector *color)
{
    printf("%d %d %d\n", tone_map((*color)[0]), tone_map((*color)[1]), tone_map((*color)[2]));
}

static void write_picture(void)
{
    printf("P3 %d %d 255\n", WIDTH, HEIGHT);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            write_pixel(&picture[y][x]);
}

int main(void)
{
    pthread_t threads[THREAD_COUNT];
    int first_rows[THREAD_COUNT];
    build_scene();
    for (int i = 0; i < THREAD_COUNT; i++) {
        first_rows[i] = i;
        pthread_create(&threads[i], NULL, worker, &first_rows[i]);
    }
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    write_picture();
    return 0;
}
