import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import {
  Body,
  Controller,
  createParamDecorator,
  Get,
  HttpCode,
  Injectable,
  Post,
  SetMetadata,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { JwtService } from '@nestjs/jwt';
import { ApiOperation, ApiProperty } from '@nestjs/swagger';
import { IsString } from 'class-validator';
import { DataSource } from 'typeorm';
import { Staff } from './entities.js';

export const Needs = (role: 'nobody' | 'lead') => SetMetadata('needs', role);
export const Me = createParamDecorator((_, context) => context.switchToHttp().getRequest().user);

/** The cost is low, since these are a demo's passwords. */
export async function hashPassword(password: string, salt = randomBytes(16).toString('hex')) {
  const hash = await promisify<string, string, number, object, Buffer>(scrypt)(password, salt, 32, {
    N: 1024,
  });
  return `${salt}:${hash.toString('hex')}`;
}

@Injectable()
export class StaffGuard implements CanActivate {
  constructor(
    private readonly reflector: Reflector,
    private readonly jwt: JwtService,
    private readonly db: DataSource,
  ) {}

  async canActivate(context: ExecutionContext) {
    const needs = this.reflector.get('needs', context.getHandler());
    if (needs === 'nobody') return true;
    const request = context.switchToHttp().getRequest();
    const token = String(request.headers.authorization).replace(/^Bearer /, '');
    const claims = await this.jwt.verifyAsync(token).catch(() => undefined);
    request.user = claims && (await this.db.manager.findOneBy(Staff, { id: claims.sub }));
    if (!request.user) throw new UnauthorizedException('Sign in first.');
    return needs !== 'lead' || request.user.role === 'lead';
  }
}

class Credentials {
  @ApiProperty() @IsString() id!: string;
  @ApiProperty() @IsString() password!: string;
}

@Controller()
export class AuthController {
  constructor(
    private readonly jwt: JwtService,
    private readonly db: DataSource,
  ) {}

  @Post('auth/login')
  @HttpCode(200)
  @Needs('nobody')
  async login(@Body() { id, password }: Credentials) {
    const stored = (await this.db.manager.findOneBy(Staff, { id }))?.passwordHash;
    const given = await hashPassword(password, stored?.split(':')[0]);
    if (!stored || !timingSafeEqual(Buffer.from(stored), Buffer.from(given)))
      throw new UnauthorizedException('Wrong id or password.');
    return { token: await this.jwt.signAsync({ sub: id }) };
  }

  @Get('auth/me')
  me(@Me() me: Staff) {
    return me;
  }

  @Get('staff')
  @ApiOperation({ summary: 'List the staff, with their roles and teams.' })
  staff() {
    return this.db.manager.find(Staff, { order: { id: 'ASC' } });
  }
}
