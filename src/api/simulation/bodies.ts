// Import this only on demand: it loads class-validator, which a trainer on `/ws` never needs.
import {
  IsBoolean,
  IsInt,
  IsNumber,
  IsObject,
  IsOptional,
  IsPositive,
  IsString,
  Max,
  MaxLength,
} from 'class-validator';
import { MAX_TIMEOUT_S } from '../../engine/definition/tools.js';
import type { Fields } from '../../protocol/wire.js';

export class StepBody {
  @IsObject()
  action!: Fields;

  @IsOptional()
  @IsNumber()
  @IsPositive()
  @Max(MAX_TIMEOUT_S)
  timeout_s?: number | null;

  @IsOptional()
  @IsString()
  @MaxLength(255)
  request_id?: string | null;
}

export class ReplayBody {
  @IsOptional()
  @IsBoolean()
  rescore?: boolean | null;

  @IsOptional()
  @IsBoolean()
  changes?: boolean | null;
}

export class SplitBody {
  @IsString()
  split!: string;
}

export class TaskBody extends SplitBody {
  @IsInt()
  index!: number;
}

export class RangeBody extends SplitBody {
  @IsOptional()
  @IsInt()
  start?: number | null;

  @IsOptional()
  @IsInt()
  stop?: number | null;

  @IsOptional()
  @IsBoolean()
  digests?: boolean | null;
}
