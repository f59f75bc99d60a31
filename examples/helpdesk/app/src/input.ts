import { applyDecorators, BadRequestException, Param } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { Length, Matches } from 'class-validator';

/** A path's `id`, within the range of the column. */
export const Id = () =>
  Param('id', {
    transform(value: string) {
      if (!/^\d{1,9}$/.test(value)) throw new BadRequestException('id must be a whole number.');
      return Number(value);
    },
  });

export const Text = (required = true) =>
  applyDecorators(ApiProperty({ required, type: String }), Length(1, 2000), Matches(/^[^\0]*$/));
