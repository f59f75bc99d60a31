import { Injectable, RequestMethod, type Type } from '@nestjs/common';
import { METHOD_METADATA, MODULE_PATH, PATH_METADATA, VERSION_METADATA } from '@nestjs/common/constants.js';
import type { VersionValue } from '@nestjs/common/interfaces/version-options.interface.js';
import { ApplicationConfig, MetadataScanner, ModulesContainer } from '@nestjs/core';
import { RoutePathFactory } from '@nestjs/core/router/route-path-factory.js';
import { routesOf } from './route.js';

export interface NestRoute {
  method: string;
  path: string;
  controller: Type;
}

/** Works out paths as Nest's router will: with the global prefix, `RouterModule` and versions. */
@Injectable()
export class NestRoutes {
  constructor(
    private readonly config: ApplicationConfig,
    private readonly modules: ModulesContainer,
  ) {}

  /** What `RouterModule` has registered for a module. */
  pathOfModule(module: Type): string | undefined {
    const of = (key: string) => Reflect.getMetadata(key, module) as string | undefined;
    return of(MODULE_PATH + this.modules.applicationId) ?? of(MODULE_PATH);
  }

  pathsOf(method: string, ctrlPath: string, methodPath: string, version?: VersionValue): string[] {
    const versioningOptions = this.config.getVersioning();
    return new RoutePathFactory(this.config).create(
      {
        ctrlPath,
        methodPath,
        globalPrefix: this.config.getGlobalPrefix(),
        versioningOptions,
        controllerVersion: version ?? versioningOptions?.defaultVersion,
      },
      RequestMethod[method as keyof typeof RequestMethod],
    );
  }

  /** The routes of every controller that is not ours. */
  *foreign(): Generator<NestRoute> {
    for (const module of this.modules.values()) {
      for (const { metatype } of module.controllers.values()) {
        if (routesOf(metatype as Type).length === 0) yield* this.routesIn(metatype as Type, module.metatype);
      }
    }
  }

  private *routesIn(controller: Type, module: Type): Generator<NestRoute> {
    const prototype = controller.prototype as Record<string, object>;
    const paths = (target: object) => [(Reflect.getMetadata(PATH_METADATA, target) ?? []) as string[]].flat();
    const versionOf = (target: object) =>
      Reflect.getMetadata(VERSION_METADATA, target) as VersionValue | undefined;
    for (const key of new MetadataScanner().getAllMethodNames(prototype)) {
      const handler = prototype[key] as object;
      const method = RequestMethod[Reflect.getMetadata(METHOD_METADATA, handler) as number] as string;
      const version = versionOf(handler) ?? versionOf(controller);
      for (const outer of paths(controller)) {
        const base = joinPaths(this.pathOfModule(module), outer);
        for (const path of paths(handler).flatMap((inner) => this.pathsOf(method, base, inner, version)))
          yield { method, path, controller };
      }
    }
  }
}

/** Gives '' or a path such as `/a/b`. */
export function joinPaths(...paths: (string | undefined)[]): string {
  return paths
    .flatMap((path) => path?.split('/') ?? [])
    .filter(Boolean)
    .map((part) => `/${part}`)
    .join('');
}
